"""Records that hold samples of named series, which a join then turns into rows."""

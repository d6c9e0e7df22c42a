"""Records that each hold a whole event: a reader selects fields, and the decoder checks them."""

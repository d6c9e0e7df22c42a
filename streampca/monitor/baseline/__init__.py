"""What is usual: the mean and spread of each feature, the calendar, levels and correlations."""

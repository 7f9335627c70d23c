"""The embedded R session and conversion of R values. rpy2 is imported at the first call."""

"""Tables without a header that a field has its own layouts for, told apart by their content."""

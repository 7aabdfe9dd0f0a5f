"""Tables without a header, whose columns are recognised by what they hold."""

"""Detection: a tool returns events, which are judged by expectations or by tables of labels."""

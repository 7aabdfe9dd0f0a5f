"""What is known of a recording besides its sound: its row in a table, its folder and its time."""

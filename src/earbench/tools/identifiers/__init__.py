"""Tools that store references and then recognise them."""

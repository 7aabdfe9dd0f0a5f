"""The steps that earbench provides in place of FAI-PEP's scripts."""

"""What `--resume` needs: a folder that outlives the run, and proof that its work still holds."""

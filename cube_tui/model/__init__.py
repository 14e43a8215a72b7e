"""What every source is read into."""

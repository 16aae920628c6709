"""What the callbacks for all frameworks share. Nothing here is public."""

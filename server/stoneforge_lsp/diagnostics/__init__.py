"""What is marked in files. Each source gives marks, and `marks` publishes what differs."""

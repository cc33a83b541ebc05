"""The model APIs' wire formats. They translate, and know nothing of sockets or scripts."""

"""Each vendor's side of a made-up subscription: its hosts, its tokens and the saved login."""

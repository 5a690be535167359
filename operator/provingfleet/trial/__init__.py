"""One rental, with no cluster, on which each assumption about vast.ai is checked."""

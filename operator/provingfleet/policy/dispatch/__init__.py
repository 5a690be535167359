"""The gateway's decisions: where a call goes, and whom a failure is held against."""

"""What every controller is built on: queues, the cache of objects, triggers and Events."""

"""What makes a process of the controllers: kopf, the webhook, certificates, probes."""

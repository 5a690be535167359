# The three required fields. Everything else has a default: see docs/reference/fields.md.
apiVersion: provingfleet.io/v1alpha1
kind: ProvingFleet
metadata:
  name: mainnet
spec:
  targetProofsPerHour: 500
  limits:
    maxDollarsPerHour: 12
  worker:
    image: registry.example.com/curio-cuzk:1

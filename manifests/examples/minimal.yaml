# The three required fields, and the mode. The rest has defaults: see docs/reference/fields.md.
apiVersion: provingfleet.io/v1alpha1
kind: ProvingFleet
metadata:
  name: mainnet
spec:
  targetProofsPerHour: 500
  limits:
    maxDollarsPerHour: 12
  worker:
    image: registry.example.com/cuzk:1
    mode: Cuzk

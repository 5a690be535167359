# The three required fields, the mode and a safeguard. See docs/reference/fields.md for the rest.
apiVersion: provingfleet.io/v1alpha1
kind: ProvingFleet
metadata:
  name: mainnet
spec:
  targetProofsPerHour: 500
  limits:
    maxDollarsPerHour: 12
  disruption:
    # A rental with no operator and no work for this long stops itself.
    stopWithoutOperatorAfter: 2h
  worker:
    image: registry.example.com/cuzk:1
    mode: Cuzk

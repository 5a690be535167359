# One machine, under tight caps, to prove the image and the gateway before a fleet pays for them.
apiVersion: provingfleet.io/v1alpha1
kind: ProvingFleet
metadata:
  name: trial
spec:
  targetProofsPerHour: 1
  limits:
    maxDollarsPerHour: 1
    maxDollarsPerDay: 15
    maxInstances: 1
    launches: {count: 1, per: 1h}
  disruption:
    # A rental with no operator and no work for this long stops itself.
    stopWithoutOperatorAfter: 2h
  offers:
    verified: true
    minDownloadMbps: 500
  worker:
    image: registry.example.com/cuzk:1
    mode: Cuzk

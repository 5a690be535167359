apiVersion: provingfleet.io/v1alpha1
kind: ProvingFleet
metadata:
  name: mainnet
spec:
  targetProofsPerHour: 180
  limits:
    maxDollarsPerHour: 25
    maxInstances: 30
    # Spans are compressed, as the simulated world is. A real fleet would have 15m here.
    launches: {count: 3, per: 30s}
    emergencyLaunches: {count: 10, per: 30s}
  offers:
    gpuNames: [RTX 4090, RTX 5090]
    minRam: 256Gi
  worker:
    mode: Cuzk
    image: example/cuzk:1
  scaling:
    scaleDownAfter: 1m
    replaceForSavings: false
  demand:
    curio:
      dsnSecretRef: {name: curio, key: dsn}
  disruption:
    diagnosisMaxAge: 1m
    drainTimeout: 1m
  advisor:
    mode: Apply

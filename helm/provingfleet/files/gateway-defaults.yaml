# Generated from values.yaml by `make generate`.
affinity: {}
backends: []
clients:
  cidrs: []
  peers: []
drainTimeout: 4h
enabled: true
extraEnv: []
maxCalls: 400
networkPolicy:
  enabled: true
  readers:
  - namespaceSelector: {}
    podSelector:
      matchLabels:
        app.kubernetes.io/name: prometheus
nodeSelector: {}
podAnnotations: {}
priorityClassName: ''
resources:
  limits:
    memory: 2Gi
  requests:
    cpu: 200m
    memory: 512Mi
service:
  annotations: {}
  externalIPs: []
  externalTrafficPolicy: Local
  loadBalancerClass: ''
  nodePort: null
  type: ClusterIP
spool:
  size: 20Gi
  storageClassName: ''
tolerations: []

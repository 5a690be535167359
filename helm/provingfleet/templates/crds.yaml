{{- if .Values.crds.install }}
# Generated from the models in provingfleet.api by `make generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: provingfleets.provingfleet.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: provingfleet.io
  names:
    kind: ProvingFleet
    listKind: ProvingFleetList
    plural: provingfleets
    singular: provingfleet
    categories:
    - proving
    shortNames:
    - pf
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
      scale:
        specReplicasPath: .spec.targetProofsPerHour
        statusReplicasPath: .status.readyProofsPerHour
    additionalPrinterColumns:
    - name: Target
      type: integer
      jsonPath: .spec.targetProofsPerHour
    - name: Desired
      type: integer
      jsonPath: .status.desiredProofsPerHour
      priority: 1
    - name: Ready
      type: integer
      jsonPath: .status.readyProofsPerHour
    - name: Projected
      type: integer
      jsonPath: .status.projectedProofsPerHour
    - name: Queue
      type: integer
      jsonPath: .status.demand.queued
    - name: Demand
      type: string
      jsonPath: .status.demand.state
      priority: 1
    - name: $/h
      type: number
      jsonPath: .status.dollarsPerHour
    - name: $/proof
      type: number
      jsonPath: .status.dollarsPerProof
    - name: Status
      type: string
      jsonPath: .status.conditions[?(@.type=="AtCapacity")].reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.conditions[?(@.type=="AtCapacity")].message
      priority: 1
    schema:
      openAPIV3Schema:
        description: A capacity in proofs per hour, held on rented vast.ai machines within limits.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The capacity to hold, and the limits to hold it within.
            type: object
            properties:
              targetProofsPerHour:
                description: The capacity to hold; in FollowDemand, the most. `kubectl scale` sets it.
                type: integer
                maximum: 1000000
                minimum: 0
                format: int64
              suspend:
                description: 'Observe only: start nothing new. The rentals keep running, and billing.'
                type: boolean
                default: false
              deletionPolicy:
                description: On deletion, drain and destroy the rentals, or Retain them as untracked.
                type: string
                enum:
                - Destroy
                - Retain
                default: Destroy
              limits:
                description: Caps on spend, instances and launches.
                type: object
                properties:
                  maxDollarsPerHour:
                    description: The cap on GPU and disk, stopped rentals included. No emergency lifts
                      it.
                    type: number
                    maximum: 1000000
                    minimum: 0
                  maxDollarsPerDay:
                    description: The cap on everything in one UTC day, traffic included.
                    type: number
                    maximum: 1000000
                    minimum: 0
                  maxDollarsPerMonth:
                    description: The cap on everything in one UTC month. It may be spent at any pace,
                      and the fleet is given back when it runs out.
                    type: number
                    maximum: 1000000
                    minimum: 0
                  minInstances:
                    description: Keep this many machines working or starting, whatever the target.
                    type: integer
                    default: 0
                    maximum: 10000
                    minimum: 0
                    format: int64
                  maxInstances:
                    description: Never hold more rentals than this, stopped ones included.
                    type: integer
                    default: 20
                    maximum: 10000
                    minimum: 0
                    format: int64
                  launches:
                    description: The rate limit on Normal launches.
                    type: object
                    properties:
                      count:
                        description: How many launches.
                        type: integer
                        default: 3
                        maximum: 1000
                        minimum: 0
                        format: int64
                      per:
                        description: The length of the sliding window.
                        type: string
                        default: 15m
                        maxLength: 32
                        x-kubernetes-validations:
                        - message: write a duration such as 90s, 15m or 1h30m; days come first, as in
                            1d12h
                          rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                    x-kubernetes-validations:
                    - fieldPath: .per
                      message: must be 1s or more
                      rule: 'duration(self.per.contains(''d'') ? ''%dms%s''.format([int(double(self.per.split(''d'')[0])
                        * 86400000.0 + 0.5), self.per.split(''d'')[1]]) : self.per) >= duration(''1s'')'
                    default:
                      count: 3
                      per: 15m
                  emergencyLaunches:
                    description: The separate rate limit on Emergency launches.
                    type: object
                    properties:
                      count:
                        description: How many launches.
                        type: integer
                        default: 10
                        maximum: 1000
                        minimum: 0
                        format: int64
                      per:
                        description: The length of the sliding window.
                        type: string
                        default: 15m
                        maxLength: 32
                        x-kubernetes-validations:
                        - message: write a duration such as 90s, 15m or 1h30m; days come first, as in
                            1d12h
                          rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                    x-kubernetes-validations:
                    - fieldPath: .per
                      message: must be 1s or more
                      rule: 'duration(self.per.contains(''d'') ? ''%dms%s''.format([int(double(self.per.split(''d'')[0])
                        * 86400000.0 + 0.5), self.per.split(''d'')[1]]) : self.per) >= duration(''1s'')'
                    default:
                      count: 10
                      per: 15m
                  headroom:
                    description: How far above the desired capacity a launch is still admitted. The planner
                      leaves it free.
                    type: string
                    default: 0%
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a whole percentage from 0% to 100%
                      rule: self.matches(r'^(100|[0-9]{1,2})%$')
                required:
                - maxDollarsPerHour
                x-kubernetes-validations:
                - fieldPath: .minInstances
                  message: minInstances must not be above maxInstances
                  rule: self.minInstances <= self.maxInstances
              offers:
                description: Which machines may be rented.
                type: object
                properties:
                  maxDollarsPerHour:
                    description: The most that one rental may cost, with its disk.
                    type: number
                    maximum: 1000000
                    minimum: 0
                  maxDollarsPerProof:
                    description: Rent nothing estimated above this, and replace what measures above it.
                    type: number
                    maximum: 1000000
                    minimum: 0
                  gpuNames:
                    description: Only these GPUs. `RTX 4090`, `4090`, `rtx4090` and `NVIDIA GeForce RTX
                      4090` all match the same card. Empty allows all.
                    type: array
                    items:
                      type: string
                      maxLength: 64
                      minLength: 1
                    maxItems: 100
                  minVram:
                    description: Memory of one GPU. A card may report 7% less than its nominal size.
                    type: string
                    default: 12.5G
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a size with its unit, such as 250Gi, 256GB or 12.5G
                      rule: self.matches(r'^[0-9]{1,7}(\.[0-9]{1,6})? ?[MGTmgt][Ii]?[Bb]?$')
                  minRam:
                    description: The rental's share of RAM. A host may report 5% less than its nominal
                      size. The least RAM is more for a fleet that makes both PoRep and Snap proofs, by
                      `worker.proofs` or `demand.curio.tasks`.
                    type: string
                    default: 128Gi
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a size with its unit, such as 250Gi, 256GB or 12.5G
                      rule: self.matches(r'^[0-9]{1,7}(\.[0-9]{1,6})? ?[MGTmgt][Ii]?[Bb]?$')
                  minCores:
                    description: The rental's share of vCPUs.
                    type: integer
                    default: 0
                    maximum: 4096
                    minimum: 0
                    format: int64
                  minCuda:
                    description: 'The CUDA version that the host''s driver must support: that of your
                      image. Absent: hosts that can run the default image, which has CUDA 12.8.'
                    type: number
                    maximum: 100
                    minimum: 0
                  minDownloadMbps:
                    description: Download bandwidth in Mbit/s.
                    type: integer
                    default: 0
                    maximum: 1000000
                    minimum: 0
                    format: int64
                  maxDownloadDollarsPerGb:
                    description: 'The host''s price for incoming traffic. Each launch downloads the proof
                      parameters: 135 GiB in mode Curio; in mode Cuzk, 44 GiB for PoRep and 33 GiB for
                      Snap.'
                    type: number
                    maximum: 1000000
                    minimum: 0
                  minReliability:
                    description: vast.ai's reliability score, from 0 to 1.
                    type: number
                    default: 0
                    maximum: 1
                    minimum: 0
                  countries:
                    description: Only these two-letter country codes. Empty allows all.
                    type: array
                    items:
                      type: string
                      pattern: ^[A-Za-z]{2}$
                    maxItems: 250
                  excludeCountries:
                    description: Never these two-letter country codes.
                    type: array
                    items:
                      type: string
                      pattern: ^[A-Za-z]{2}$
                    maxItems: 250
                  verified:
                    description: Only machines that vast.ai has verified.
                    type: boolean
                    default: false
                  capacityTypes:
                    description: 'How it may rent: OnDemand, Interruptible or both. Interruptible is a
                      bid, which costs less and can be stopped without warning. An emergency rents on
                      demand in any case.'
                    type: array
                    default:
                    - OnDemand
                    items:
                      type: string
                      enum:
                      - OnDemand
                      - Interruptible
                    maxItems: 2
                    minItems: 1
                  onDemandShare:
                    description: With Interruptible, the share of the desired capacity that stays on demand.
                    type: string
                    default: 0%
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a whole percentage from 0% to 100%
                      rule: self.matches(r'^(100|[0-9]{1,2})%$')
                default:
                  minVram: 12.5G
                  minRam: 128Gi
                  minCores: 0
                  minDownloadMbps: 0
                  minReliability: 0.0
                  verified: false
                  capacityTypes:
                  - OnDemand
                  onDemandShare: 0%
              worker:
                description: What runs on them.
                type: object
                properties:
                  image:
                    description: The worker image. In mode Curio it must be built for your cluster's version
                      of Curio.
                    type: string
                    maxLength: 1024
                    pattern: ^[^\s\v\x85\p{Z}]+$
                  mode:
                    description: Cuzk runs only the prover, behind the gateway, and gets no secret. Curio
                      runs a member of your cluster, which needs your database password.
                    type: string
                    enum:
                    - Curio
                    - Cuzk
                    default: Curio
                  proofs:
                    description: 'In mode Cuzk, the kinds of proof to serve: PoRep, Snap or both. They
                      decide the parameters, the default disk and the least RAM. Curio does not verify
                      a Snap proof of its own sectors, so listing Snap is a choice to trust the hosts.'
                    type: array
                    default:
                    - PoRep
                    items:
                      type: string
                      enum:
                      - PoRep
                      - Snap
                    maxItems: 2
                    minItems: 1
                  imagePullSecret:
                    description: A `kubernetes.io/dockerconfigjson` Secret. vast.ai and the host see this
                      login.
                    type: object
                    properties:
                      name:
                        description: Its name.
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                    required:
                    - name
                  disk:
                    description: 'The rental''s disk. It cannot be resized later. Absent: 250Gi in mode
                      Curio; in mode Cuzk, 80Gi for PoRep, 60Gi for Snap and 130Gi for both.'
                    type: string
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a size with its unit, such as 250Gi, 256GB or 12.5G
                      rule: self.matches(r'^[0-9]{1,7}(\.[0-9]{1,6})? ?[MGTmgt][Ii]?[Bb]?$')
                  env:
                    description: Variables for Curio and cuzk, handed over SSH. They win over `envFrom`.
                    type: array
                    items:
                      description: One variable of the worker's environment.
                      type: object
                      properties:
                        name:
                          description: The variable's name.
                          type: string
                          maxLength: 128
                          pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                        value:
                          description: A value that is no secret.
                          type: string
                          maxLength: 8192
                        valueFrom:
                          description: A secret value.
                          type: object
                          properties:
                            secretKeyRef:
                              description: A key of a Secret.
                              type: object
                              properties:
                                name:
                                  description: Its name.
                                  type: string
                                  maxLength: 253
                                  pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                                key:
                                  description: The key.
                                  type: string
                                  maxLength: 253
                                  minLength: 1
                              required:
                              - name
                              - key
                          required:
                          - secretKeyRef
                      required:
                      - name
                      x-kubernetes-validations:
                      - message: set value or valueFrom, not both
                        rule: '!(has(self.value) && has(self.valueFrom))'
                    maxItems: 200
                  envFrom:
                    description: Secrets and ConfigMaps whose keys become variables, handed over SSH.
                    type: array
                    items:
                      description: All keys of one object, as variables.
                      type: object
                      properties:
                        secretRef:
                          description: A Secret.
                          type: object
                          properties:
                            name:
                              description: Its name.
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          required:
                          - name
                        configMapRef:
                          description: A ConfigMap.
                          type: object
                          properties:
                            name:
                              description: Its name.
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          required:
                          - name
                      x-kubernetes-validations:
                      - message: set secretRef or configMapRef
                        rule: has(self.secretRef) != has(self.configMapRef)
                    maxItems: 20
                  layers:
                    description: Curio configuration layers over `base`.
                    type: array
                    items:
                      type: string
                      maxLength: 300
                      pattern: ^[^,\s\v\x85\p{Z}]+$
                    maxItems: 20
                  tunnel:
                    description: How the rental reaches your cluster.
                    type: object
                    properties:
                      host:
                        description: The jump host's public address.
                        type: string
                        maxLength: 253
                        pattern: ^[A-Za-z0-9_:][-A-Za-z0-9_.:]*$
                      port:
                        description: Its SSH port.
                        type: integer
                        default: 22
                        maximum: 65535
                        minimum: 1
                        format: int64
                      user:
                        description: The account to log in to.
                        type: string
                        maxLength: 64
                        pattern: ^[A-Za-z0-9_][-A-Za-z0-9_.]*$
                      keySecretRef:
                        description: That account's private key, with no passphrase.
                        type: object
                        properties:
                          name:
                            description: Its name.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          key:
                            description: The key.
                            type: string
                            maxLength: 253
                            minLength: 1
                        required:
                        - name
                        - key
                      hostKey:
                        description: The jump host's public key, such as `ssh-ed25519 AAAA...`.
                        type: string
                        maxLength: 2048
                        pattern: ^[-a-z0-9@.]+ [A-Za-z0-9+/=]+( .*)?\n?$
                      forwards:
                        description: 'What to forward: SQL, CQL, the chain node and the storage nodes.'
                        type: array
                        items:
                          description: A port on the rental's loopback that leads to a service of the
                            cluster.
                          type: object
                          properties:
                            localPort:
                              description: The port on the rental.
                              type: integer
                              maximum: 65535
                              minimum: 1
                              format: int64
                            host:
                              description: The service's address, as the jump host sees it.
                              type: string
                              maxLength: 253
                              pattern: ^[A-Za-z0-9_:][-A-Za-z0-9_.:]*$
                            port:
                              description: The service's port.
                              type: integer
                              maximum: 65535
                              minimum: 1
                              format: int64
                          required:
                          - localPort
                          - host
                          - port
                        maxItems: 64
                        minItems: 1
                    required:
                    - host
                    - user
                    - keySecretRef
                    - hostKey
                    - forwards
                  preStart:
                    description: A shell script that runs before anything else, to open a tunnel of your
                      own kind.
                    type: string
                    maxLength: 16384
                required:
                - image
                x-kubernetes-validations:
                - fieldPath: .tunnel
                  message: 'is refused with mode Cuzk, where the gateway dials the rental: remove it'
                  rule: self.mode != 'Cuzk' || !(has(self.tunnel))
                - fieldPath: .layers
                  message: 'is refused with mode Cuzk, which runs no Curio: remove it'
                  rule: self.mode != 'Cuzk' || !(has(self.layers) && size(self.layers) > 0)
                - fieldPath: .env
                  message: 'is refused with mode Cuzk, which gives a rental no secret: remove each valueFrom'
                  rule: self.mode != 'Cuzk' || !(has(self.env) && self.env.exists(e, has(e.valueFrom)))
                - fieldPath: .envFrom
                  message: 'is refused with mode Cuzk, which gives a rental no secret: remove each secretRef'
                  rule: self.mode != 'Cuzk' || !(has(self.envFrom) && self.envFrom.exists(e, has(e.secretRef)))
                - fieldPath: .proofs
                  message: 'needs mode Cuzk: in mode Curio, the layers choose the tasks'
                  rule: self.mode == 'Cuzk' || !('Snap' in self.proofs)
              scaling:
                description: How capacity follows the target or demand.
                type: object
                properties:
                  mode:
                    description: Fixed holds the target. FollowDemand holds what Curio needs, up to the
                      target.
                    type: string
                    enum:
                    - Fixed
                    - FollowDemand
                    default: Fixed
                  minProofsPerHour:
                    description: The floor in FollowDemand. A lower target wins.
                    type: integer
                    default: 0
                    maximum: 1000000
                    minimum: 0
                    format: int64
                  scaleDownAfter:
                    description: How long capacity must be spare before it goes. A lowered target acts
                      at once.
                    type: string
                    default: 1h
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a duration such as 90s, 15m or 1h30m; days come first, as in 1d12h
                      rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                  keepStoppedFor:
                    description: Stop spare machines and keep their disks this long. With 0s they are
                      destroyed.
                    type: string
                    default: 0s
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a duration such as 90s, 15m or 1h30m; days come first, as in 1d12h
                      rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                  resumeLate:
                    description: Resume the warm pool when the first proof is due, not when the forecast
                      first sees it.
                    type: boolean
                    default: false
                  replaceForSavings:
                    description: Replace a working machine when a cheaper one repays the swap.
                    type: boolean
                    default: true
                  minMargin:
                    description: In FollowDemand, rent for market work only what leaves this share of
                      its pay as profit. `0%` is breaking even. Your own sectors are served whatever they
                      cost.
                    type: string
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a whole percentage from 0% to 100%
                      rule: self.matches(r'^(100|[0-9]{1,2})%$')
                default:
                  mode: Fixed
                  minProofsPerHour: 0
                  scaleDownAfter: 1h
                  keepStoppedFor: 0s
                  resumeLate: false
                  replaceForSavings: true
              demand:
                description: Where demand is read.
                type: object
                properties:
                  curio:
                    description: In mode Curio, a fleet without it has no demand, no emergency and no
                      drain. In mode Cuzk the gateway gives those, and this adds the forecast and Curio's
                      verdict on each proof.
                    type: object
                    properties:
                      dsnSecretRef:
                        description: A PostgreSQL connection string for it.
                        type: object
                        properties:
                          name:
                            description: Its name.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          key:
                            description: The key.
                            type: string
                            maxLength: 253
                            minLength: 1
                        required:
                        - name
                        - key
                      searchPath:
                        description: The schema that holds Curio's tables.
                        type: string
                        default: curio
                        maxLength: 63
                        pattern: ^[A-Za-z_][A-Za-z0-9_]*$
                      tasks:
                        description: The task types that this fleet serves; a worker must run all of them.
                          Empty means any.
                        type: array
                        items:
                          type: string
                          enum:
                          - PoRep
                          - UpdateProve
                          - PSProve
                        maxItems: 3
                      heartbeatTimeout:
                        description: A machine whose last heartbeat is older than this is not live.
                        type: string
                        default: 3m
                        maxLength: 32
                        x-kubernetes-validations:
                        - message: write a duration such as 90s, 15m or 1h30m; days come first, as in
                            1d12h
                          rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                      claimInterval:
                        description: 'How long a cordoned worker may go on claiming tasks: one poll of
                          Curio''s.'
                        type: string
                        default: 30s
                        maxLength: 32
                        x-kubernetes-validations:
                        - message: write a duration such as 90s, 15m or 1h30m; days come first, as in
                            1d12h
                          rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                    required:
                    - dsnSecretRef
                    x-kubernetes-validations:
                    - fieldPath: .heartbeatTimeout
                      message: must be 1s or more
                      rule: 'duration(self.heartbeatTimeout.contains(''d'') ? ''%dms%s''.format([int(double(self.heartbeatTimeout.split(''d'')[0])
                        * 86400000.0 + 0.5), self.heartbeatTimeout.split(''d'')[1]]) : self.heartbeatTimeout)
                        >= duration(''1s'')'
                default: {}
              revenue:
                description: Set it to have the proof market's payments read, and shown against the cost.
                type: object
                properties:
                  dollarsPerFil:
                    description: The price of one FIL.
                    type: number
                    maximum: 1000000
                    minimum: 0
                  dollarsPerFilFrom:
                    description: The same from a ConfigMap, which a job of yours can keep up to date.
                    type: object
                    properties:
                      configMapKeyRef:
                        description: A key of a ConfigMap, which holds a plain number such as `2.35`.
                        type: object
                        properties:
                          name:
                            description: Its name.
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                          key:
                            description: The key.
                            type: string
                            maxLength: 253
                            minLength: 1
                        required:
                        - name
                        - key
                    required:
                    - configMapKeyRef
                x-kubernetes-validations:
                - message: set dollarsPerFil or dollarsPerFilFrom
                  rule: has(self.dollarsPerFil) != has(self.dollarsPerFilFrom)
              disruption:
                description: How machines may be removed.
                type: object
                properties:
                  diagnosisMaxAge:
                    description: How old the Diagnosis behind a stop or destroy may be.
                    type: string
                    default: 10m
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a duration such as 90s, 15m or 1h30m; days come first, as in 1d12h
                      rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                  inactiveTimeout:
                    description: Destroy a rental that vast.ai has not shown running for this long.
                    type: string
                    default: 3h
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a duration such as 90s, 15m or 1h30m; days come first, as in 1d12h
                      rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                  drainTimeout:
                    description: How long a removal waits for running proofs.
                    type: string
                    default: 45m
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a duration such as 90s, 15m or 1h30m; days come first, as in 1d12h
                      rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                  resumeTimeout:
                    description: Cancel a start that vast.ai has queued for this long.
                    type: string
                    default: 10m
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a duration such as 90s, 15m or 1h30m; days come first, as in 1d12h
                      rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                  stopWithoutOperatorAfter:
                    description: 'A rental that has had no contact from the operator and has made no proof
                      for this long stops itself, so that only its disk is billed. Absent: it runs on.
                      A change rolls nothing.'
                    type: string
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a duration such as 90s, 15m or 1h30m; days come first, as in 1d12h
                      rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                  budget:
                    description: The share of the fleet that may be removed or replaced at once. One machine
                      always may.
                    type: string
                    default: 20%
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a whole percentage from 0% to 100%
                      rule: self.matches(r'^(100|[0-9]{1,2})%$')
                  budgets:
                    description: Maintenance windows, given as the times when less is allowed. They hold
                      back rolls, changes in place and swaps for savings, and never a repair, a scale-in
                      or a cap.
                    type: array
                    items:
                      description: A lower budget for voluntary disruption, which applies for a time after
                        each start.
                      type: object
                      properties:
                        budget:
                          description: The share of the fleet that may be disturbed at once. With 0%,
                            none may.
                          type: string
                          maxLength: 32
                          x-kubernetes-validations:
                          - message: write a whole percentage from 0% to 100%
                            rule: self.matches(r'^(100|[0-9]{1,2})%$')
                        schedule:
                          description: 'When it begins: five cron fields, in UTC, such as `0 9 * * mon-fri`.'
                          type: string
                          maxLength: 200
                          pattern: ^[-0-9*,/]+( +[-0-9A-Za-z*,/#]+){4}$
                        duration:
                          description: How long it lasts.
                          type: string
                          maxLength: 32
                          x-kubernetes-validations:
                          - message: write a duration such as 90s, 15m or 1h30m; days come first, as in
                              1d12h
                            rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                      required:
                      - budget
                      - schedule
                      - duration
                      x-kubernetes-validations:
                      - fieldPath: .duration
                        message: must be 1m or more
                        rule: 'duration(self.duration.contains(''d'') ? ''%dms%s''.format([int(double(self.duration.split(''d'')[0])
                          * 86400000.0 + 0.5), self.duration.split(''d'')[1]]) : self.duration) >= duration(''1m'')'
                    maxItems: 20
                x-kubernetes-validations:
                - fieldPath: .diagnosisMaxAge
                  message: must be 5s or more
                  rule: 'duration(self.diagnosisMaxAge.contains(''d'') ? ''%dms%s''.format([int(double(self.diagnosisMaxAge.split(''d'')[0])
                    * 86400000.0 + 0.5), self.diagnosisMaxAge.split(''d'')[1]]) : self.diagnosisMaxAge)
                    >= duration(''5s'')'
                - fieldPath: .inactiveTimeout
                  message: must be 1s or more
                  rule: 'duration(self.inactiveTimeout.contains(''d'') ? ''%dms%s''.format([int(double(self.inactiveTimeout.split(''d'')[0])
                    * 86400000.0 + 0.5), self.inactiveTimeout.split(''d'')[1]]) : self.inactiveTimeout)
                    >= duration(''1s'')'
                - fieldPath: .stopWithoutOperatorAfter
                  message: must be 30m or more
                  rule: '!has(self.stopWithoutOperatorAfter) || duration(self.stopWithoutOperatorAfter.contains(''d'')
                    ? ''%dms%s''.format([int(double(self.stopWithoutOperatorAfter.split(''d'')[0]) * 86400000.0
                    + 0.5), self.stopWithoutOperatorAfter.split(''d'')[1]]) : self.stopWithoutOperatorAfter)
                    >= duration(''30m'')'
                default:
                  diagnosisMaxAge: 10m
                  inactiveTimeout: 3h
                  drainTimeout: 45m
                  resumeTimeout: 10m
                  budget: 20%
              advisor:
                description: What the LLM may do.
                type: object
                properties:
                  mode:
                    description: Suggest makes dry runs that a person may approve. Apply acts, through
                      admission.
                    type: string
                    enum:
                    - Disabled
                    - Suggest
                    - Apply
                    default: Disabled
                default:
                  mode: Disabled
            required:
            - targetProofsPerHour
            - limits
            - worker
            x-kubernetes-validations:
            - fieldPath: .scaling.mode
              message: FollowDemand needs spec.demand.curio, or spec.worker.mode Cuzk
              rule: self.scaling.mode != 'FollowDemand' || has(self.demand.curio) || self.worker.mode
                == 'Cuzk'
            - fieldPath: .revenue
              message: revenue needs spec.demand.curio, whose database holds the payments
              rule: '!has(self.revenue) || has(self.demand.curio)'
            - fieldPath: .scaling.minMargin
              message: minMargin needs spec.revenue and the mode FollowDemand
              rule: '!has(self.scaling.minMargin) || (has(self.revenue) && self.scaling.mode == ''FollowDemand'')'
          status:
            description: What the fleet has, what it costs, and why it is not at its target.
            type: object
            properties:
              observedGeneration:
                description: The generation of the spec that the operator last acted on.
                type: integer
                default: -1
                format: int64
              conditions:
                description: Conditions, as kstatus reads them.
                type: array
                items:
                  description: One aspect of an object's state.
                  type: object
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                    status:
                      description: Whether it holds.
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      description: Why, as one constant word.
                      type: string
                    message:
                      description: Why, and what to do next.
                      type: string
                      default: ''
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    observedGeneration:
                      description: The generation of the spec that this condition describes.
                      type: integer
                      format: int64
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              desiredProofsPerHour:
                description: In Fixed mode the target, less `ownProofsPerHour`; what demand needs in FollowDemand.
                type: integer
                format: int64
              ownProofsPerHour:
                description: In Fixed mode, how much of the target your own cuzk daemons behind the gateway
                  give.
                type: integer
                format: int64
              desiredReason:
                description: Why the desired capacity is what it is.
                type: string
              desiredNeededAt:
                description: When the need fell below the desired capacity. Scale-in waits from then.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              readyProofsPerHour:
                description: The capacity of Ready machines.
                type: integer
                default: 0
                format: int64
              projectedProofsPerHour:
                description: Ready capacity, and that of machines that are starting.
                type: integer
                default: 0
                format: int64
              instances:
                description: How many rentals it has, counting stopped ones and launches whose result
                  is unknown.
                type: integer
                default: 0
                format: int64
              readyInstances:
                description: Ready machines.
                type: integer
                default: 0
                format: int64
              dollarsPerHour:
                description: GPU and disk, with launches and queued starts at full price.
                type: number
                default: 0
              dollarsPerProof:
                description: 'What a proof would cost at full load: dollarsPerHour over projected capacity.'
                type: number
              today:
                description: What the day has cost so far, by the operator's own count.
                type: object
                properties:
                  day:
                    description: The UTC day.
                    type: string
                    format: date
                  dollars:
                    description: What the day had cost at `at`.
                    type: number
                  at:
                    description: When the rate last changed.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  dollarsPerHour:
                    description: The rate since then.
                    type: number
                required:
                - day
                - dollars
                - at
                - dollarsPerHour
              yesterday:
                description: What the day before cost.
                type: object
                properties:
                  day:
                    description: The UTC day.
                    type: string
                    format: date
                  dollars:
                    description: By the operator's own count, with its allowance for traffic.
                    type: number
                required:
                - day
                - dollars
              digestDay:
                description: The last day whose digest was sent.
                type: string
                format: date
              month:
                description: What the month has cost so far, under this fleet's name.
                type: object
                properties:
                  month:
                    description: The first day of the UTC month.
                    type: string
                    format: date
                  since:
                    description: When the count began.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  dollars:
                    description: What the month had cost at `at`.
                    type: number
                    default: 0
                  trafficDollars:
                    description: The part of that which is an allowance for traffic.
                    type: number
                    default: 0
                  uncountedDollars:
                    description: The part which was added because vast.ai had charged more than the operator's
                      sum.
                    type: number
                    default: 0
                  partial:
                    description: The fleet is older than the count, and vast.ai's charges have yet to
                      fill in the rest.
                    type: boolean
                    default: false
                  at:
                    description: When the rates last changed.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  perHour:
                    description: The rates since then.
                    type: object
                    properties:
                      rent:
                        description: GPU and disk, with launches and queued starts at full price.
                        type: number
                        default: 0
                      traffic:
                        description: The traffic of proving at full capacity.
                        type: number
                        default: 0
                      staying:
                        description: What is left of `rent` once the granted removals are done.
                        type: number
                        default: 0
                      disks:
                        description: What would be left of it with every rental stopped.
                        type: number
                        default: 0
                    default:
                      rent: 0.0
                      traffic: 0.0
                      staying: 0.0
                      disks: 0.0
                required:
                - month
                - since
                - at
              earlierLaunches:
                description: Launches of a deleted fleet of this name, which still count toward the launch
                  limits.
                type: array
                items:
                  description: A launch that counts toward a launch limit.
                  type: object
                  properties:
                    at:
                      description: When it was granted.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    priority:
                      description: Which limit it counts toward.
                      type: string
                      enum:
                      - Normal
                      - Emergency
                  required:
                  - at
                  - priority
              revenue:
                description: What the proof market pays, if `spec.revenue` is set.
                type: object
                properties:
                  dollarsPerFil:
                    description: The price that is in use.
                    type: string
                  month:
                    description: The first day of the UTC month that `attoFil` and `proofs` are of.
                    type: string
                    format: date
                  attoFil:
                    description: The month's payments so far.
                    type: string
                    pattern: ^[0-9]{1,60}$
                  proofs:
                    description: How many proofs they were for.
                    type: integer
                    format: int64
                  attoFilPerProof:
                    description: What a market proof has earned of late, unpaid ones included; or else
                      the minimum ask.
                    type: string
                    pattern: ^[0-9]{1,60}$
                  trouble:
                    description: Why the price or the payments cannot be read.
                    type: string
              margin:
                description: What `scaling.minMargin` holds back.
                type: object
                properties:
                  sectorsProofsPerHour:
                    description: What your own sectors and `minProofsPerHour` need. No margin is asked
                      of this much.
                    type: integer
                    format: int64
                  heldBack:
                    description: Why market work gets less capacity than it would without a margin.
                    type: string
                  nextTrialAt:
                    description: When the market may get another machine, after one that had too little
                      work.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  trials:
                    description: Such machines in a row. Each doubles the wait, from a day up to a week.
                    type: integer
                    default: 0
                    format: int64
                  generation:
                    description: The generation of the spec that they ran under. A change of the spec
                      ends the wait.
                    type: integer
                    format: int64
                required:
                - sectorsProofsPerHour
              credit:
                description: The account's credit, updated when it has moved by a tenth.
                type: number
              demand:
                description: Curio's SNARK work.
                type: object
                properties:
                  state:
                    description: Idle, Active, WorkersDead (work waits and no prover is live) or Unknown.
                    type: string
                    enum:
                    - Idle
                    - Active
                    - WorkersDead
                    - Unknown
                  queued:
                    description: Tasks that wait, with those stranded on a dead machine.
                    type: integer
                    format: int64
                  running:
                    description: Tasks on live machines.
                    type: integer
                    format: int64
                  oldestWaitSeconds:
                    description: How long the oldest queued task has waited.
                    type: integer
                    format: int64
                  liveProvers:
                    description: Machines with a fresh heartbeat that run SNARK tasks, ours or not.
                    type: integer
                    format: int64
                  upcoming:
                    description: Proofs that the pipelines will ask for within the time that a machine
                      takes to start.
                    type: integer
                    format: int64
                  dropped:
                    description: Sectors whose proof task Curio gave up. They wait for a person, and are
                      no demand.
                    type: integer
                    format: int64
                  droppedSectors:
                    description: Up to five of them, each as miner/number.
                    type: array
                    items:
                      type: string
                  failing:
                    description: Sectors whose proof keeps failing while other proofs do not. Curio still
                      retries them.
                    type: integer
                    format: int64
                  failingSectors:
                    description: Up to five of them, each as miner/number.
                    type: array
                    items:
                      type: string
                required:
                - state
              nextLaunchAt:
                description: When the launch window has a slot again; absent while it has one.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              offers:
                description: The best offers of the last search.
                type: array
                items:
                  description: A machine with its price and estimated rate, for one fleet's disk.
                  type: object
                  properties:
                    offerId:
                      description: vast.ai's offer id.
                      type: integer
                      format: int64
                    machineId:
                      description: vast.ai's id of the physical machine.
                      type: integer
                      format: int64
                    gpuName:
                      description: The GPU model.
                      type: string
                    numGpus:
                      description: How many GPUs.
                      type: integer
                      format: int64
                    ramGib:
                      description: The rental's share of RAM.
                      type: integer
                      format: int64
                    cores:
                      description: Its share of vCPUs, if that was stated.
                      type: number
                    cpuName:
                      description: The CPU model, if that was stated.
                      type: string
                      maxLength: 64
                    diskGb:
                      description: The disk that is priced in.
                      type: number
                    country:
                      description: The two-letter code of its country.
                      type: string
                    verified:
                      description: 'Whether vast.ai had verified it when it was quoted. Absent: that was
                        not recorded.'
                      type: boolean
                    downloadMbps:
                      description: Download bandwidth in Mbit/s.
                      type: number
                      default: 0
                    downloadDollarsPerGb:
                      description: The price of incoming traffic.
                      type: number
                      default: 0
                    parametersGb:
                      description: 'What its launch downloads, in mode Cuzk. Absent: the 135 GiB of mode
                        Curio.'
                      type: number
                    dollarsPerHour:
                      description: GPU and disk, while it runs.
                      type: number
                    stoppedDollarsPerHour:
                      description: The disk alone.
                      type: number
                    proofsPerHour:
                      description: The estimated rate.
                      type: number
                    dollarsPerProof:
                      description: The estimated cost over the expected stay, with download and startup.
                      type: number
                    bid:
                      description: 'What is bid for its GPUs, in dollars an hour without the disk. Absent:
                        it is on demand.'
                      type: number
                    risk:
                      description: Set for a bid. `dollarsPerProof` includes it.
                      type: object
                      properties:
                        hoursBetweenInterruptions:
                          description: The mean time that it runs before one.
                          type: number
                        availability:
                          description: The share of the time in which it is counted on to prove, which
                            leaves a reserve.
                          type: number
                        dollarsPerProvingHour:
                          description: Pauses, restarts and successors, for each hour in which it proves.
                          type: number
                      required:
                      - hoursBetweenInterruptions
                      - availability
                      - dollarsPerProvingHour
                  required:
                  - machineId
                  - gpuName
                  - numGpus
                  - ramGib
                  - diskGb
                  - dollarsPerHour
                  - stoppedDollarsPerHour
                  - proofsPerHour
                  - dollarsPerProof
              rejectedOffers:
                description: How many offers of that search each filter turned down.
                type: object
                additionalProperties:
                  type: integer
                  format: int64
              recent:
                description: Its recent demand and offers, while the advisor is on. Written at most every
                  6 hours.
                type: object
                properties:
                  at:
                    description: When it was written. `demand` ends with the last whole hour before then.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  demand:
                    description: The proofs that fell due for this fleet in each hour of up to a week,
                      oldest first. -1 is an hour in which demand was not known.
                    type: array
                    items:
                      type: integer
                      maximum: 1000000000
                      minimum: -1
                      format: int64
                    maxItems: 168
                  offers:
                    description: The fleet's own machines, the best offers that its filters pass or hide,
                      and bids.
                    type: array
                    items:
                      description: An offer, with all that a filter or a price depends on.
                      type: object
                      properties:
                        id:
                          description: vast.ai's id of the offer, or of the fleet's own rental.
                          type: integer
                          format: int64
                        machineId:
                          description: vast.ai's id of the physical machine.
                          type: integer
                          format: int64
                        gpuName:
                          description: The GPU model.
                          type: string
                          maxLength: 64
                        numGpus:
                          description: How many GPUs.
                          type: integer
                          format: int64
                        gpuRamMb:
                          description: The memory of one GPU.
                          type: number
                        ramMb:
                          description: The rental's share of RAM.
                          type: number
                        cores:
                          description: Its share of vCPUs.
                          type: number
                        diskGb:
                          description: The most disk that may be rented.
                          type: number
                        gpuDollarsPerHour:
                          description: The price without the disk.
                          type: number
                        storageDollarsPerGbMonth:
                          description: The price of the disk.
                          type: number
                        downloadMbps:
                          description: Download bandwidth in Mbit/s.
                          type: number
                          default: 0
                        downloadDollarsPerGb:
                          description: The price of incoming traffic.
                          type: number
                          default: 0
                        reliability:
                          description: vast.ai's reliability score.
                          type: number
                          default: 0
                        cuda:
                          description: The newest CUDA that its driver supports.
                          type: number
                          default: 0
                        country:
                          description: The two-letter code of its country.
                          type: string
                          maxLength: 64
                        verified:
                          description: Whether vast.ai has verified it.
                          type: boolean
                          default: false
                        interruptible:
                          description: It is a bid, and its price is the least that may be bid.
                          type: boolean
                          default: false
                      required:
                      - id
                      - machineId
                      - gpuName
                      - numGpus
                      - gpuRamMb
                      - ramMb
                      - cores
                      - diskGb
                      - gpuDollarsPerHour
                      - storageDollarsPerGbMonth
                    maxItems: 112
                required:
                - at
              grants:
                description: Recent grants. The launch windows are counted from these.
                type: array
                items:
                  description: One edit that passed the gate.
                  type: object
                  properties:
                    sequence:
                      description: Rises with each grant, so that a newer one can be told from an older.
                      type: integer
                      format: int64
                    instance:
                      description: The VastInstance.
                      type: string
                    uid:
                      description: Its UID.
                      type: string
                    generation:
                      description: The generation of its spec that admission checked.
                      type: integer
                      format: int64
                    action:
                      description: What was allowed.
                      type: string
                      enum:
                      - Launch
                      - Resume
                      - Stop
                      - Destroy
                      - Restart
                      - Reboot
                      - Reconfigure
                      - Rebid
                    at:
                      description: When it was granted.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    priority:
                      description: The priority of a launch, which decides the launch limit that it counts
                        toward.
                      type: string
                      enum:
                      - Normal
                      - Emergency
                    quote:
                      description: The offer that a launch rents.
                      type: object
                      properties:
                        offerId:
                          description: vast.ai's offer id.
                          type: integer
                          format: int64
                        machineId:
                          description: vast.ai's id of the physical machine.
                          type: integer
                          format: int64
                        gpuName:
                          description: The GPU model.
                          type: string
                        numGpus:
                          description: How many GPUs.
                          type: integer
                          format: int64
                        ramGib:
                          description: The rental's share of RAM.
                          type: integer
                          format: int64
                        cores:
                          description: Its share of vCPUs, if that was stated.
                          type: number
                        cpuName:
                          description: The CPU model, if that was stated.
                          type: string
                          maxLength: 64
                        diskGb:
                          description: The disk that is priced in.
                          type: number
                        country:
                          description: The two-letter code of its country.
                          type: string
                        verified:
                          description: 'Whether vast.ai had verified it when it was quoted. Absent: that
                            was not recorded.'
                          type: boolean
                        downloadMbps:
                          description: Download bandwidth in Mbit/s.
                          type: number
                          default: 0
                        downloadDollarsPerGb:
                          description: The price of incoming traffic.
                          type: number
                          default: 0
                        parametersGb:
                          description: 'What its launch downloads, in mode Cuzk. Absent: the 135 GiB of
                            mode Curio.'
                          type: number
                        dollarsPerHour:
                          description: GPU and disk, while it runs.
                          type: number
                        stoppedDollarsPerHour:
                          description: The disk alone.
                          type: number
                        proofsPerHour:
                          description: The estimated rate.
                          type: number
                        dollarsPerProof:
                          description: The estimated cost over the expected stay, with download and startup.
                          type: number
                        bid:
                          description: 'What is bid for its GPUs, in dollars an hour without the disk.
                            Absent: it is on demand.'
                          type: number
                        risk:
                          description: Set for a bid. `dollarsPerProof` includes it.
                          type: object
                          properties:
                            hoursBetweenInterruptions:
                              description: The mean time that it runs before one.
                              type: number
                            availability:
                              description: The share of the time in which it is counted on to prove, which
                                leaves a reserve.
                              type: number
                            dollarsPerProvingHour:
                              description: Pauses, restarts and successors, for each hour in which it
                                proves.
                              type: number
                          required:
                          - hoursBetweenInterruptions
                          - availability
                          - dollarsPerProvingHour
                      required:
                      - machineId
                      - gpuName
                      - numGpus
                      - ramGib
                      - diskGb
                      - dollarsPerHour
                      - stoppedDollarsPerHour
                      - proofsPerHour
                      - dollarsPerProof
                    bid:
                      description: The new price of a Rebid.
                      type: number
                    reason:
                      description: The reason that a removal was allowed for. A fleet's teardown has none.
                      type: string
                      enum:
                      - Unhealthy
                      - Surplus
                      - Replaced
                      - OverLimit
                      - Inactive
                      - Interrupted
                      - Override
                    diagnosis:
                      description: The Diagnosis that justified a removal.
                      type: string
                    doneAt:
                      description: When it was carried out or given up.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    void:
                      description: The launch surely rented nothing, so it does not count toward the launch
                        limit.
                      type: boolean
                      default: false
                    by:
                      description: Which program asked for it, such as planner. The history has the Kubernetes
                        user.
                      type: string
                    claimed:
                      description: '`by` and `why` are only what an annotation says.'
                      type: boolean
                    why:
                      description: Its reason, in words.
                      type: string
                    choice:
                      description: How a launch's offer ranked.
                      type: object
                      properties:
                        offerId:
                          description: The offer that was rented.
                          type: integer
                          format: int64
                        dollarsPerProof:
                          description: Its estimated cost of a proof.
                          type: number
                        rank:
                          description: 1 is the cheapest. A dearer offer is rented if its size fits the
                            fleet better.
                          type: integer
                          format: int64
                        of:
                          description: How many offers there were.
                          type: integer
                          format: int64
                        runnerUp:
                          description: The best of the others.
                          type: object
                          properties:
                            offerId:
                              description: vast.ai's offer id.
                              type: integer
                              format: int64
                            gpu:
                              description: Its GPUs.
                              type: string
                              maxLength: 64
                            dollarsPerHour:
                              description: Its price.
                              type: number
                            dollarsPerProof:
                              description: Its estimated cost of a proof.
                              type: number
                          required:
                          - gpu
                          - dollarsPerHour
                          - dollarsPerProof
                      required:
                      - dollarsPerProof
                      - rank
                      - of
                  required:
                  - sequence
                  - instance
                  - uid
                  - generation
                  - action
                  - at
              sequence:
                description: The sequence of the newest grant.
                type: integer
                default: 0
                format: int64
              lastHalt:
                description: The newest halt or its end, for the history.
                type: object
                properties:
                  halt:
                    description: Absent once it is lifted.
                    type: string
                    enum:
                    - launches
                    - all
                  number:
                    description: Rises with each change.
                    type: integer
                    format: int64
                  at:
                    description: When the operator saw it.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                required:
                - number
                - at
              hadReady:
                description: Whether a worker has been Ready since the fleet last stood empty on purpose.
                type: boolean
                default: false
              scaleInAt:
                description: When spare machines may be removed; absent while no machine is spare.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              failedRevision:
                description: The `worker` whose canary failed. Nothing is rolled to it.
                type: string
              lessons:
                description: Rentals that did not turn out as expected.
                type: object
                properties:
                  rentals:
                    description: 'Oldest first: at most 50, each for 30 days.'
                    type: array
                    items:
                      description: One rental that did not turn out as expected.
                      type: object
                      properties:
                        vastId:
                          description: The rental.
                          type: integer
                          format: int64
                        machineId:
                          description: Its machine.
                          type: integer
                          format: int64
                        outcome:
                          description: PriceDiffered (it cost more than its offer said), NoSaving (it
                            was to replace a machine, which stayed), TooDear, OverCap, NotNeeded, or Lost
                            (it failed or was taken away).
                          type: string
                          enum:
                          - PriceDiffered
                          - NoSaving
                          - TooDear
                          - OverCap
                          - NotNeeded
                          - Lost
                        rentedAt:
                          description: When the rental began.
                          type: string
                          format: date-time
                          pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                        at:
                          description: When the outcome was seen.
                          type: string
                          format: date-time
                          pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                        dollarsPerHour:
                          description: What it cost.
                          type: number
                        offeredDollarsPerHour:
                          description: What its offer said, if that was less.
                          type: number
                        wasted:
                          description: It ended within hours of its launch, though the spec and the demand
                            still asked for it.
                          type: boolean
                          default: false
                      required:
                      - vastId
                      - machineId
                      - outcome
                      - rentedAt
                      - at
                      - dollarsPerHour
                  generation:
                    description: The generation of the spec at `changedAt`.
                    type: integer
                    format: int64
                  changedAt:
                    description: When the spec last changed or the desired capacity fell. Earlier launches
                      are not wasted.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  wastedLaunches:
                    description: How many more launches were wasted than worked, since the last machine
                      that lasted.
                    type: integer
                    default: 0
                    format: int64
                  alarming:
                    description: Launches have lately stopped adding capacity, which raises the alert
                      LaunchesWasted.
                    type: boolean
                    default: false
              alerts:
                description: The alerts that have been raised and have not recovered.
                type: array
                items:
                  type: string
              sentAlerts:
                description: The last ten alerts, oldest first.
                type: array
                items:
                  description: An alert that was raised for a fleet.
                  type: object
                  properties:
                    name:
                      description: Such as Emergency. Advisor and Explanation are the advisor's.
                      type: string
                    severity:
                      description: Info, Warning or Critical.
                      type: string
                      enum:
                      - Info
                      - Warning
                      - Critical
                    text:
                      description: What it said.
                      type: string
                    at:
                      description: When it was raised.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    overAt:
                      description: When it recovered.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    explained:
                      description: The advisor has followed it with an explanation.
                      type: boolean
                  required:
                  - name
                  - severity
                  - text
                  - at
              notes:
                description: Set while the advisor is enabled and a person has left a note on a machine.
                type: object
                properties:
                  digest:
                    description: A hash of the notes.
                    type: string
                  changedAt:
                    description: When the operator first saw them as they are.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  waitUntil:
                    description: Until then, a launch on a machine with a note waits.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                required:
                - digest
                - changedAt
                - waitUntil
              undeliveredAlerts:
                description: Alerts that have not been delivered to the alert webhook yet.
                type: array
                items:
                  type: string
              lastAdvisorAlert:
                description: The UID of the Proposal whose alert was raised last, so that a restart repeats
                  none.
                type: string
              alertTest:
                description: The newest test alert.
                type: object
                properties:
                  id:
                    description: The annotation's value. Each new one is sent once.
                    type: string
                  outcome:
                    description: Queued, Delivered, Failed (and tried again) or NoWebhook.
                    type: string
                    enum:
                    - Queued
                    - Delivered
                    - Failed
                    - NoWebhook
                  error:
                    description: Why the webhook has not taken it.
                    type: string
                required:
                - id
                - outcome
              failingAlike:
                description: Set while launches and removals go one at a time.
                type: object
                properties:
                  cause:
                    description: How they failed.
                    type: string
                  since:
                    description: When that was noticed.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  workerRevision:
                    description: The `worker` that they ran.
                    type: string
                  canaries:
                    description: Launches since then.
                    type: integer
                    default: 0
                    format: int64
                  lastCanaryAt:
                    description: The newest of them.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  removals:
                    description: Removals of failed machines since then.
                    type: integer
                    default: 0
                    format: int64
                  lastRemovalAt:
                    description: The newest of them.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                required:
                - cause
                - since
                - workerRevision
              circuitBreaker:
                description: Set while the breaker is open. `failingAlike` and `failedRevision` are derived
                  from it.
                type: object
                properties:
                  cause:
                    description: How they failed.
                    type: string
                  since:
                    description: When that was noticed.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  workerRevision:
                    description: The `worker` that they ran.
                    type: string
                  canaries:
                    description: Launches since then.
                    type: integer
                    default: 0
                    format: int64
                  lastCanaryAt:
                    description: The newest of them.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  removals:
                    description: Removals of failed machines since then.
                    type: integer
                    default: 0
                    format: int64
                  lastRemovalAt:
                    description: The newest of them.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  domain:
                    description: 'Where the fault seems to lie: in the Image, the Cluster, the Work or
                      the Operator.'
                    type: string
                    enum:
                    - Machine
                    - Work
                    - Image
                    - Cluster
                    - Operator
                  shared:
                    description: Several machines have the fault, so all launches and removals go one
                      at a time.
                    type: boolean
                    default: false
                  rollStopped:
                    description: The present `worker` failed on its canary, so nothing is rolled to it.
                    type: boolean
                    default: false
                  longestLife:
                    description: The longest that a machine was Ready before this fault. A canary must
                      outlast that.
                    type: string
                    default: 0s
                    maxLength: 32
                    x-kubernetes-validations:
                    - message: write a duration such as 90s, 15m or 1h30m; days come first, as in 1d12h
                      rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                  madeRoomAt:
                    description: When a machine was last removed because the caps left no room for a canary.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                required:
                - cause
                - since
                - workerRevision
                - domain
              failuresClearedAt:
                description: Failures before this time do not count toward opening the circuit breaker.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
            default:
              observedGeneration: -1
              readyProofsPerHour: 0
              projectedProofsPerHour: 0
              instances: 0
              readyInstances: 0
              dollarsPerHour: 0.0
              sequence: 0
              hadReady: false
        required:
        - spec
        x-kubernetes-validations:
        - message: 'metadata.name must have at most 50 characters: it is part of each instance''s name
            and each rental''s label'
          rule: self.metadata.name.size() <= 50
# Generated from the models in provingfleet.api by `make generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: vastinstances.provingfleet.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: provingfleet.io
  names:
    kind: VastInstance
    listKind: VastInstanceList
    plural: vastinstances
    singular: vastinstance
    categories:
    - proving
    shortNames:
    - vi
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Fleet
      type: string
      jsonPath: .spec.fleet
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Progress
      type: string
      jsonPath: .status.progress
    - name: GPU
      type: string
      jsonPath: .status.gpu
    - name: Proofs/h
      type: number
      jsonPath: .status.proofsPerHour
    - name: $/h
      type: number
      jsonPath: .status.dollarsPerHour
    - name: Verdict
      type: string
      jsonPath: .status.verdict
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Ownership
      type: string
      jsonPath: .status.ownership
      priority: 1
    - name: Bid
      type: number
      jsonPath: .status.machine.bid
      priority: 1
    - name: Proofs
      type: integer
      jsonPath: .status.proofs.total
      priority: 1
    - name: Vast-ID
      type: integer
      jsonPath: .status.vastId
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    - name: Image
      type: string
      jsonPath: .status.image
      priority: 1
    schema:
      openAPIV3Schema:
        description: 'One vast.ai rental: launched for a fleet, or only mirrored.'
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The rental that is wanted. Each edit passes admission.
            type: object
            properties:
              fleet:
                description: Its fleet. Absent on an untracked rental of the account, which is only mirrored.
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
              offerId:
                description: 'The offer to rent. Absent: the best offer at launch time.'
                type: integer
                minimum: 1
                format: int64
              capacityType:
                description: 'OnDemand, or Interruptible for a bid. Absent: a named offer is rented on
                  demand if the fleet allows that, and the best offer is of either type.'
                type: string
                enum:
                - OnDemand
                - Interruptible
              bid:
                description: Raise the bid of a rental with one GPU to this, in dollars an hour without
                  the disk.
                type: number
                maximum: 128
                minimum: 0.001
              priority:
                description: Emergency has its own launch limit, and needs the fleet's Emergency condition.
                type: string
                enum:
                - Normal
                - Emergency
                default: Normal
              replaces:
                description: An instance to remove once this one is Ready.
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
              state:
                description: Running, Stopped or Destroyed. Destroyed is final once granted.
                type: string
                enum:
                - Running
                - Stopped
                - Destroyed
                default: Running
              reason:
                description: Why it is stopped or destroyed. Admission checks that the reason holds.
                type: string
                enum:
                - Unhealthy
                - Surplus
                - Replaced
                - OverLimit
                - Inactive
                - Interrupted
                - Override
              approvedBy:
                description: An approved Proposal for this removal, which lets an Inconclusive verdict
                  pass.
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
              restart:
                description: Set or change this to restart the worker.
                type: object
                properties:
                  at:
                    description: When it was asked for.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  reboot:
                    description: Reboot the container, and not only the daemons.
                    type: boolean
                    default: false
                  reconfigure:
                    description: Drain it first, and give it the fleet's present `worker`.
                    type: boolean
                required:
                - at
              holdUntil:
                description: The planner does not undo this edit before then, except as Unhealthy or OverLimit.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              vastId:
                description: An existing rental that this object mirrors or adopts. Only the operator
                  sets it.
                type: integer
                minimum: 1
                format: int64
            x-kubernetes-validations:
            - fieldPath: .reason
              message: 'give a reason to leave Running: Unhealthy, Surplus, Replaced, OverLimit, Inactive,
                Interrupted or Override'
              rule: self.state == 'Running' || has(self.reason)
            - fieldPath: .fleet
              message: 'an instance cannot move between fleets: release it, then adopt it'
              rule: '!has(self.fleet) || !has(oldSelf.fleet) || self.fleet == oldSelf.fleet'
            - fieldPath: .offerId
              message: 'offerId is immutable: create another VastInstance'
              rule: has(self.offerId) == has(oldSelf.offerId) && (!has(self.offerId) || self.offerId ==
                oldSelf.offerId)
            - fieldPath: .capacityType
              message: 'capacityType is immutable: create another VastInstance'
              rule: has(self.capacityType) == has(oldSelf.capacityType) && (!has(self.capacityType) ||
                self.capacityType == oldSelf.capacityType)
            - fieldPath: .priority
              message: 'priority is immutable: create another VastInstance'
              rule: has(self.priority) == has(oldSelf.priority) && (!has(self.priority) || self.priority
                == oldSelf.priority)
            - fieldPath: .replaces
              message: 'replaces is immutable: create another VastInstance'
              rule: has(self.replaces) == has(oldSelf.replaces) && (!has(self.replaces) || self.replaces
                == oldSelf.replaces)
            - fieldPath: .vastId
              message: 'vastId is immutable: create another VastInstance'
              rule: has(self.vastId) == has(oldSelf.vastId) && (!has(self.vastId) || self.vastId == oldSelf.vastId)
          status:
            description: The rental as vast.ai, the worker and Curio show it.
            type: object
            properties:
              observedGeneration:
                description: The generation of the spec that the operator last acted on.
                type: integer
                default: -1
                format: int64
              conditions:
                description: Conditions, as kstatus reads them.
                type: array
                items:
                  description: One aspect of an object's state.
                  type: object
                  properties:
                    type:
                      description: What the condition is about.
                      type: string
                    status:
                      description: Whether it holds.
                      type: string
                      enum:
                      - 'True'
                      - 'False'
                      - Unknown
                    reason:
                      description: Why, as one constant word.
                      type: string
                    message:
                      description: Why, and what to do next.
                      type: string
                      default: ''
                    lastTransitionTime:
                      description: When the status last changed.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    observedGeneration:
                      description: The generation of the spec that this condition describes.
                      type: integer
                      format: int64
                  required:
                  - type
                  - status
                  - reason
                  - lastTransitionTime
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              phase:
                description: Where it is in its life. Destroyed and Failed (it never rented) are final.
                type: string
                enum:
                - Pending
                - Loading
                - Fetching
                - Benchmarking
                - Ready
                - Draining
                - Stopped
                - Resuming
                - Interrupted
                - Offline
                - Destroying
                - Destroyed
                - Failed
                default: Pending
              progress:
                description: How far the phase has come, such as `62%`.
                type: string
              message:
                description: What it is doing or waiting for.
                type: string
              ownership:
                description: Managed by a fleet; Orphaned (ours, and its fleet is gone); Released from
                  its fleet by a person; or Foreign (not rented by this installation).
                type: string
                enum:
                - Managed
                - Orphaned
                - Released
                - Foreign
              vastId:
                description: vast.ai's instance id.
                type: integer
                format: int64
              accountId:
                description: The vast.ai account that holds it.
                type: integer
                format: int64
              label:
                description: Its label at vast.ai.
                type: string
              vastStatus:
                description: vast.ai's `actual_status`.
                type: string
              vastProgress:
                description: 'While it is not running: since when vast.ai has shown no change.'
                type: object
                properties:
                  digest:
                    description: A hash of vast.ai's status and status message.
                    type: string
                  since:
                    description: When a listing first showed that status and message.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                required:
                - digest
                - since
              gpu:
                description: The GPUs, such as `2x RTX 4090`.
                type: string
              machine:
                description: The hardware, its price and the estimated rate.
                type: object
                properties:
                  offerId:
                    description: vast.ai's offer id.
                    type: integer
                    format: int64
                  machineId:
                    description: vast.ai's id of the physical machine.
                    type: integer
                    format: int64
                  gpuName:
                    description: The GPU model.
                    type: string
                  numGpus:
                    description: How many GPUs.
                    type: integer
                    format: int64
                  ramGib:
                    description: The rental's share of RAM.
                    type: integer
                    format: int64
                  cores:
                    description: Its share of vCPUs, if that was stated.
                    type: number
                  cpuName:
                    description: The CPU model, if that was stated.
                    type: string
                    maxLength: 64
                  diskGb:
                    description: The disk that is priced in.
                    type: number
                  country:
                    description: The two-letter code of its country.
                    type: string
                  verified:
                    description: 'Whether vast.ai had verified it when it was quoted. Absent: that was
                      not recorded.'
                    type: boolean
                  downloadMbps:
                    description: Download bandwidth in Mbit/s.
                    type: number
                    default: 0
                  downloadDollarsPerGb:
                    description: The price of incoming traffic.
                    type: number
                    default: 0
                  parametersGb:
                    description: 'What its launch downloads, in mode Cuzk. Absent: the 135 GiB of mode
                      Curio.'
                    type: number
                  dollarsPerHour:
                    description: GPU and disk, while it runs.
                    type: number
                  stoppedDollarsPerHour:
                    description: The disk alone.
                    type: number
                  proofsPerHour:
                    description: The estimated rate.
                    type: number
                  dollarsPerProof:
                    description: The estimated cost over the expected stay, with download and startup.
                    type: number
                  bid:
                    description: 'What is bid for its GPUs, in dollars an hour without the disk. Absent:
                      it is on demand.'
                    type: number
                  risk:
                    description: Set for a bid. `dollarsPerProof` includes it.
                    type: object
                    properties:
                      hoursBetweenInterruptions:
                        description: The mean time that it runs before one.
                        type: number
                      availability:
                        description: The share of the time in which it is counted on to prove, which leaves
                          a reserve.
                        type: number
                      dollarsPerProvingHour:
                        description: Pauses, restarts and successors, for each hour in which it proves.
                        type: number
                    required:
                    - hoursBetweenInterruptions
                    - availability
                    - dollarsPerProvingHour
                required:
                - machineId
                - gpuName
                - numGpus
                - ramGib
                - diskGb
                - dollarsPerHour
                - stoppedDollarsPerHour
                - proofsPerHour
                - dollarsPerProof
              proofsPerHour:
                description: 'Its capacity: measured, else benchmarked, else estimated. 0 if it cannot
                  be counted on.'
                type: number
                default: 0
              benchmarkProofsPerHour:
                description: The worker's own benchmark.
                type: number
              measuredProofsPerHour:
                description: Its rate while busy, by Curio's history or the gateway's clock.
                type: number
              proofs:
                description: 'The proofs that it has completed. Absent: nothing counts them.'
                type: object
                properties:
                  total:
                    description: Since the rental began.
                    type: integer
                    default: 0
                    format: int64
                  days:
                    description: The latest days that had any. Earlier ones are in the history.
                    type: array
                    items:
                      description: One UTC day.
                      type: object
                      properties:
                        day:
                          description: The day.
                          type: string
                          format: date
                        proofs:
                          description: The proofs that were completed on it.
                          type: integer
                          format: int64
                        busyHours:
                          description: The time that they take at the machine's full rate.
                          type: number
                      required:
                      - day
                      - proofs
                      - busyHours
                  countedAt:
                    description: The count is complete up to here. A count that has not moved is not written
                      again.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  gateway:
                    description: For each running process of the gateway, how much of its own count is
                      included.
                    type: object
                    additionalProperties:
                      type: integer
                      format: int64
                required:
                - countedAt
              dollarsPerHour:
                description: What it counts toward the spend cap.
                type: number
                default: 0
              dollarsPerProof:
                description: 'What a proof would cost at full load: dollarsPerHour over proofsPerHour.'
                type: number
              workerRevision:
                description: A hash of the `worker` that it was rented or last reconfigured with.
                type: string
              image:
                description: The image that it runs.
                type: string
              reconfiguredAt:
                description: When it was last given a new `worker` in place.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              refusedRevision:
                description: A `worker` that could not be handed to it in place, so that it is replaced.
                type: string
              cuzk:
                description: Set if it was rented in mode Cuzk.
                type: object
                properties:
                  proofs:
                    description: The kinds of proof that it was rented for.
                    type: array
                    items:
                      type: string
                      enum:
                      - PoRep
                      - Snap
                  ssh:
                    description: Tried in order. Empty until its worker has run, and while it is stopped.
                    type: array
                    items:
                      description: Where a rental's sshd answers.
                      type: object
                      properties:
                        host:
                          description: Its address, or that of vast.ai's proxy.
                          type: string
                        port:
                          description: The port.
                          type: integer
                          format: int64
                      required:
                      - host
                      - port
                required:
                - proofs
              drift:
                description: Why it is due for replacement.
                type: string
                enum:
                - WorkerChanged
                - Avoided
                - RuledOut
                - ContractEnds
                - TooDear
                - Deleted
                - CutOff
              waivedFilters:
                description: Filters that it already failed when the operator was upgraded. Each applies
                  once edited.
                type: array
                items:
                  type: string
              suspicion:
                description: Why it is due for a Diagnosis.
                type: string
                enum:
                - WrongHardware
                - Stopped
                - Offline
                - BootError
                - Exited
                - SlowToLoad
                - NoSsh
                - NoWorker
                - WorkerFailed
                - HeldBack
                - Crashed
                - Stalled
                - SlowToStart
                - NotRegistered
                - NotReady
                - FailingTasks
                - HoldsTasks
                - Slow
                - NotHealed
              suspicionChangedAt:
                description: When `suspicion` last changed.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              alerts:
                description: The alerts that have been raised and have not recovered.
                type: array
                items:
                  type: string
              undeliveredAlerts:
                description: Alerts that have not been delivered to the alert webhook yet.
                type: array
                items:
                  type: string
              grant:
                description: The newest edit that passed the gate.
                type: object
                properties:
                  sequence:
                    description: Rises with each grant, so that a newer one can be told from an older.
                    type: integer
                    format: int64
                  instance:
                    description: The VastInstance.
                    type: string
                  uid:
                    description: Its UID.
                    type: string
                  generation:
                    description: The generation of its spec that admission checked.
                    type: integer
                    format: int64
                  action:
                    description: What was allowed.
                    type: string
                    enum:
                    - Launch
                    - Resume
                    - Stop
                    - Destroy
                    - Restart
                    - Reboot
                    - Reconfigure
                    - Rebid
                  at:
                    description: When it was granted.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  priority:
                    description: The priority of a launch, which decides the launch limit that it counts
                      toward.
                    type: string
                    enum:
                    - Normal
                    - Emergency
                  quote:
                    description: The offer that a launch rents.
                    type: object
                    properties:
                      offerId:
                        description: vast.ai's offer id.
                        type: integer
                        format: int64
                      machineId:
                        description: vast.ai's id of the physical machine.
                        type: integer
                        format: int64
                      gpuName:
                        description: The GPU model.
                        type: string
                      numGpus:
                        description: How many GPUs.
                        type: integer
                        format: int64
                      ramGib:
                        description: The rental's share of RAM.
                        type: integer
                        format: int64
                      cores:
                        description: Its share of vCPUs, if that was stated.
                        type: number
                      cpuName:
                        description: The CPU model, if that was stated.
                        type: string
                        maxLength: 64
                      diskGb:
                        description: The disk that is priced in.
                        type: number
                      country:
                        description: The two-letter code of its country.
                        type: string
                      verified:
                        description: 'Whether vast.ai had verified it when it was quoted. Absent: that
                          was not recorded.'
                        type: boolean
                      downloadMbps:
                        description: Download bandwidth in Mbit/s.
                        type: number
                        default: 0
                      downloadDollarsPerGb:
                        description: The price of incoming traffic.
                        type: number
                        default: 0
                      parametersGb:
                        description: 'What its launch downloads, in mode Cuzk. Absent: the 135 GiB of
                          mode Curio.'
                        type: number
                      dollarsPerHour:
                        description: GPU and disk, while it runs.
                        type: number
                      stoppedDollarsPerHour:
                        description: The disk alone.
                        type: number
                      proofsPerHour:
                        description: The estimated rate.
                        type: number
                      dollarsPerProof:
                        description: The estimated cost over the expected stay, with download and startup.
                        type: number
                      bid:
                        description: 'What is bid for its GPUs, in dollars an hour without the disk. Absent:
                          it is on demand.'
                        type: number
                      risk:
                        description: Set for a bid. `dollarsPerProof` includes it.
                        type: object
                        properties:
                          hoursBetweenInterruptions:
                            description: The mean time that it runs before one.
                            type: number
                          availability:
                            description: The share of the time in which it is counted on to prove, which
                              leaves a reserve.
                            type: number
                          dollarsPerProvingHour:
                            description: Pauses, restarts and successors, for each hour in which it proves.
                            type: number
                        required:
                        - hoursBetweenInterruptions
                        - availability
                        - dollarsPerProvingHour
                    required:
                    - machineId
                    - gpuName
                    - numGpus
                    - ramGib
                    - diskGb
                    - dollarsPerHour
                    - stoppedDollarsPerHour
                    - proofsPerHour
                    - dollarsPerProof
                  bid:
                    description: The new price of a Rebid.
                    type: number
                  reason:
                    description: The reason that a removal was allowed for. A fleet's teardown has none.
                    type: string
                    enum:
                    - Unhealthy
                    - Surplus
                    - Replaced
                    - OverLimit
                    - Inactive
                    - Interrupted
                    - Override
                  diagnosis:
                    description: The Diagnosis that justified a removal.
                    type: string
                  doneAt:
                    description: When it was carried out or given up.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  void:
                    description: The launch surely rented nothing, so it does not count toward the launch
                      limit.
                    type: boolean
                    default: false
                  by:
                    description: Which program asked for it, such as planner. The history has the Kubernetes
                      user.
                    type: string
                  claimed:
                    description: '`by` and `why` are only what an annotation says.'
                    type: boolean
                  why:
                    description: Its reason, in words.
                    type: string
                  choice:
                    description: How a launch's offer ranked.
                    type: object
                    properties:
                      offerId:
                        description: The offer that was rented.
                        type: integer
                        format: int64
                      dollarsPerProof:
                        description: Its estimated cost of a proof.
                        type: number
                      rank:
                        description: 1 is the cheapest. A dearer offer is rented if its size fits the
                          fleet better.
                        type: integer
                        format: int64
                      of:
                        description: How many offers there were.
                        type: integer
                        format: int64
                      runnerUp:
                        description: The best of the others.
                        type: object
                        properties:
                          offerId:
                            description: vast.ai's offer id.
                            type: integer
                            format: int64
                          gpu:
                            description: Its GPUs.
                            type: string
                            maxLength: 64
                          dollarsPerHour:
                            description: Its price.
                            type: number
                          dollarsPerProof:
                            description: Its estimated cost of a proof.
                            type: number
                        required:
                        - gpu
                        - dollarsPerHour
                        - dollarsPerProof
                    required:
                    - dollarsPerProof
                    - rank
                    - of
                required:
                - sequence
                - instance
                - uid
                - generation
                - action
                - at
              grantedState:
                description: The state that the gate last granted.
                type: string
                enum:
                - Running
                - Stopped
                - Destroyed
                default: Running
              restart:
                description: The newest restart request that was granted.
                type: object
                properties:
                  at:
                    description: When it was asked for.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  reboot:
                    description: Reboot the container, and not only the daemons.
                    type: boolean
                    default: false
                  reconfigure:
                    description: Drain it first, and give it the fleet's present `worker`.
                    type: boolean
                required:
                - at
              diagnosis:
                description: The newest finished Diagnosis.
                type: object
                properties:
                  verdict:
                    description: Absent until the Diagnosis has finished.
                    type: string
                    enum:
                    - Healthy
                    - Starting
                    - Degraded
                    - Failed
                    - Unreachable
                    - Inconclusive
                  cause:
                    description: The cause as one constant word, such as OutOfMemory.
                    type: string
                  domain:
                    description: 'Where the fault lies, by comparison with other machines: in the Machine,
                      the Work, the Image, the Cluster, or the Operator''s own network.'
                    type: string
                    enum:
                    - Machine
                    - Work
                    - Image
                    - Cluster
                    - Operator
                  clusterSide:
                    description: The fault is in your cluster, so another machine would fail too.
                    type: boolean
                    default: false
                  remedy:
                    description: The lowest step of the repair ladder that can help.
                    type: string
                    enum:
                    - Restart
                    - Reboot
                    - Replace
                  summary:
                    description: One sentence on what was found.
                    type: string
                  name:
                    description: The Diagnosis.
                    type: string
                  vastId:
                    description: The rental that it examined.
                    type: integer
                    format: int64
                  observedAt:
                    description: When it began to gather evidence.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  finishedAt:
                    description: When it gave its verdict. Its age counts from here.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                required:
                - name
                - vastId
                - observedAt
                - finishedAt
              verdict:
                description: The verdict of that Diagnosis, unless what has happened since has overtaken
                  it.
                type: string
                enum:
                - Healthy
                - Starting
                - Degraded
                - Failed
                - Unreachable
                - Inconclusive
              failure:
                description: The fault that it has, or that it was removed for.
                type: object
                properties:
                  cause:
                    description: The cause that the Diagnosis gave.
                    type: string
                  since:
                    description: When it was first found.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  clusterSide:
                    description: The fault is in your cluster.
                    type: boolean
                    default: false
                required:
                - cause
                - since
              troubledSince:
                description: When a fault was first found. It outlasts `failure`, until the machine has
                  proved stable.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              repair:
                description: The repair that was last tried.
                type: object
                properties:
                  step:
                    description: The step.
                    type: string
                    enum:
                    - Restart
                    - Reboot
                    - Replace
                  at:
                    description: When it was tried.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                required:
                - step
                - at
              orphaned:
                description: It bears our label, and its fleet is gone. A fleet of that name takes it
                  back.
                type: boolean
                default: false
              sshKeyAttached:
                description: Whether the operator's key has been attached to it.
                type: boolean
                default: false
              ssh:
                description: Where `kubectl proving ssh` reaches it, while it runs in a fleet.
                type: array
                items:
                  description: Where a rental's sshd answers.
                  type: object
                  properties:
                    host:
                      description: Its address, or that of vast.ai's proxy.
                      type: string
                    port:
                      description: The port.
                      type: integer
                      format: int64
                  required:
                  - host
                  - port
              hostKey:
                description: The SSH host key, pinned at first contact.
                type: string
              hostKeyMayChange:
                description: Its container has just started again, so the next host key that it shows
                  is pinned.
                type: boolean
                default: false
              sentAt:
                description: When the create was sent. It is never sent again.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              rentedAt:
                description: When the rental began; absent until a listing has shown it.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              startedAt:
                description: Its last start, reboot or restart. A Diagnosis from before it cannot justify
                  a removal.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              everRan:
                description: Whether vast.ai has shown it running.
                type: boolean
                default: false
              readyAt:
                description: When it was first Ready.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              startingSince:
                description: Since when it has been up and not Ready. A wait for your cluster does not
                  count.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              inactiveSince:
                description: Since when vast.ai has not shown it running.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              unreachableSince:
                description: Since when SSH has failed.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              cordonedAt:
                description: When we cordoned it, so that Curio or the gateway gives it no more work.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              stoppedItself:
                description: Set from such a stop until its worker answers again.
                type: object
                properties:
                  at:
                    description: When the operator found it stopped.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  whileCutOff:
                    description: How many times in a row it has stopped while the operator ran and could
                      not reach it.
                    type: integer
                    default: 0
                    format: int64
                required:
                - at
              interruptions:
                description: Set once a bid has been interrupted.
                type: object
                properties:
                  count:
                    description: How many times.
                    type: integer
                    format: int64
                  since:
                    description: When the last one was first seen.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  endedAt:
                    description: 'When it ran again. Absent: it has not.'
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                  pausedHours:
                    description: The length of those that have ended.
                    type: number
                    default: 0
                  minBid:
                    description: What vast.ai now asks, if that is more than its bid.
                    type: number
                required:
                - count
                - since
              resumeFailedAt:
                description: When a queued start was given up.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              endsAt:
                description: When its contract ends.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              finishedAt:
                description: When it became Destroyed or Failed.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
            default:
              observedGeneration: -1
              phase: Pending
              proofsPerHour: 0.0
              dollarsPerHour: 0.0
              grantedState: Running
              orphaned: false
              sshKeyAttached: false
              hostKeyMayChange: false
              everRan: false
        required:
        - spec
        x-kubernetes-validations:
        - message: 'metadata.name must have at most 63 characters: it is part of the rental''s label'
          rule: self.metadata.name.size() <= 63
        - message: 'spec.fleet is required: name the ProvingFleet to rent for'
          rule: has(self.spec.fleet) || has(self.spec.vastId) || (has(self.status) && has(self.status.vastId))
# Generated from the models in provingfleet.api by `make generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: diagnoses.provingfleet.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: provingfleet.io
  names:
    kind: Diagnosis
    listKind: DiagnosisList
    plural: diagnoses
    singular: diagnosis
    categories:
    - proving
    shortNames:
    - diag
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Instance
      type: string
      jsonPath: .spec.instance
    - name: Verdict
      type: string
      jsonPath: .status.verdict
    - name: Cause
      type: string
      jsonPath: .status.cause
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Summary
      type: string
      jsonPath: .status.summary
    schema:
      openAPIV3Schema:
        description: One examination of one rental. No stop or destroy is admitted without a fresh one.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: Which rental to examine.
            type: object
            properties:
              instance:
                description: The VastInstance.
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
              trigger:
                description: Why it was asked for.
                type: string
                maxLength: 256
            required:
            - instance
            x-kubernetes-validations:
            - message: 'the spec is immutable: create another Diagnosis'
              rule: self == oldSelf
          status:
            description: The verdict and its evidence. Only the operator writes it.
            type: object
            properties:
              verdict:
                description: Absent until the Diagnosis has finished.
                type: string
                enum:
                - Healthy
                - Starting
                - Degraded
                - Failed
                - Unreachable
                - Inconclusive
              cause:
                description: The cause as one constant word, such as OutOfMemory.
                type: string
              domain:
                description: 'Where the fault lies, by comparison with other machines: in the Machine,
                  the Work, the Image, the Cluster, or the Operator''s own network.'
                type: string
                enum:
                - Machine
                - Work
                - Image
                - Cluster
                - Operator
              clusterSide:
                description: The fault is in your cluster, so another machine would fail too.
                type: boolean
                default: false
              remedy:
                description: The lowest step of the repair ladder that can help.
                type: string
                enum:
                - Restart
                - Reboot
                - Replace
              summary:
                description: One sentence on what was found.
                type: string
              vastId:
                description: The rental that was examined.
                type: integer
                format: int64
              observedAt:
                description: When the gathering of evidence began.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              finishedAt:
                description: When the verdict was given. The Diagnosis's age counts from here.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              quotes:
                description: The lines that the verdict rests on.
                type: array
                items:
                  description: Text from a rental or about it. It is data, never an instruction.
                  type: object
                  properties:
                    source:
                      description: Where it was read.
                      type: string
                    text:
                      description: 'The text: bounded, with no control characters, and secrets redacted.'
                      type: string
                  required:
                  - source
                  - text
              oddLines:
                description: Warnings and other unusual log lines that the verdict does not rest on.
                type: array
                items:
                  description: Text from a rental or about it. It is data, never an instruction.
                  type: object
                  properties:
                    source:
                      description: Where it was read.
                      type: string
                    text:
                      description: 'The text: bounded, with no control characters, and secrets redacted.'
                      type: string
                  required:
                  - source
                  - text
              evidence:
                description: What was gathered, by source.
                type: array
                items:
                  description: Text from a rental or about it. It is data, never an instruction.
                  type: object
                  properties:
                    source:
                      description: Where it was read.
                      type: string
                    text:
                      description: 'The text: bounded, with no control characters, and secrets redacted.'
                      type: string
                  required:
                  - source
                  - text
            default:
              clusterSide: false
        required:
        - spec
# Generated from the models in provingfleet.api by `make generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: proposals.provingfleet.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: provingfleet.io
  names:
    kind: Proposal
    listKind: ProposalList
    plural: proposals
    singular: proposal
    categories:
    - proving
    shortNames:
    - prop
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Fleet
      type: string
      jsonPath: .spec.fleet
      priority: 1
    - name: Action
      type: string
      jsonPath: .spec.action
    - name: Target
      type: string
      jsonPath: .status.target
    - name: Outcome
      type: string
      jsonPath: .status.outcome
    - name: Rule
      type: string
      jsonPath: .status.rule
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Why
      type: string
      jsonPath: .spec.why
    - name: Model
      type: string
      jsonPath: .spec.model
      priority: 1
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        description: One action of the advisor. The operator writes it as a spec edit, through admission.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: One action. Only `approved` may change.
            type: object
            properties:
              fleet:
                description: The fleet whose `advisor.mode` decides between a dry run and an edit.
                type: string
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
              action:
                description: What to do.
                type: string
                enum:
                - Launch
                - Replace
                - Restart
                - Stop
                - Resume
                - Destroy
                - Note
                - Avoid
                - Alert
                - Tune
                - Explain
              why:
                description: The model's reasoning.
                type: string
                maxLength: 1000
                minLength: 1
              approved:
                description: Apply it, also in Suggest. Setting this needs the RBAC verb `approve`.
                type: boolean
                default: false
              target:
                description: The VastInstance to replace, restart, stop, resume or destroy.
                type: object
                properties:
                  name:
                    description: Its name.
                    type: string
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  uid:
                    description: Its UID.
                    type: string
                    maxLength: 64
                    minLength: 1
                  generation:
                    description: The generation of its spec. A later edit makes the Proposal Stale.
                    type: integer
                    minimum: 1
                    format: int64
                required:
                - name
                - uid
                - generation
              offerId:
                description: 'The offer that a launch or replacement rents. Absent: the best one.'
                type: integer
                minimum: 1
                format: int64
              priority:
                description: The priority of a launch. Emergency needs the fleet's Emergency condition.
                type: string
                enum:
                - Normal
                - Emergency
                default: Normal
              reason:
                description: The reason for a stop or destroy, which admission checks. It cannot be Override.
                type: string
                enum:
                - Unhealthy
                - Surplus
                - Replaced
                - OverLimit
                - Inactive
              reboot:
                description: Makes a restart reboot the container, and not only the daemons.
                type: boolean
                default: false
              hold:
                description: 'How long the planner leaves the edit alone: 3h at most.'
                type: string
                maxLength: 32
                x-kubernetes-validations:
                - message: write a duration such as 90s, 15m or 1h30m; days come first, as in 1d12h
                  rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
              machineId:
                description: The machine to note or avoid.
                type: integer
                minimum: 1
                format: int64
              text:
                description: The note, the alert, or the cause that an Explain gives.
                type: string
                maxLength: 500
                minLength: 1
              severity:
                description: 'Of an alert, or of an Explain that follows none. Absent: Warning.'
                type: string
                enum:
                - Info
                - Warning
                - Critical
              explanation:
                description: The rest of an Explain.
                type: object
                properties:
                  alerts:
                    description: The names of the alerts that it follows. With none, it reports what no
                      alert covers.
                    type: array
                    items:
                      type: string
                      maxLength: 64
                    maxItems: 5
                  instance:
                    description: The VastInstance that is at fault.
                    type: string
                    maxLength: 63
                    pattern: ^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$
                  quotes:
                    description: The evidence. The advisor has found each quote in what the model was
                      shown.
                    type: array
                    items:
                      description: Words that were found in a Diagnosis's evidence.
                      type: object
                      properties:
                        source:
                          description: The part of the evidence that holds them.
                          type: string
                          maxLength: 64
                        text:
                          description: The words.
                          type: string
                          maxLength: 300
                      required:
                      - source
                      - text
                    maxItems: 5
                  droppedQuotes:
                    description: How many of the model's quotes the evidence does not hold.
                    type: integer
                    default: 0
                    minimum: 0
                    format: int64
                  advice:
                    description: What a person should do.
                    type: string
                    maxLength: 500
                    minLength: 1
                required:
                - advice
              reading:
                description: The second opinion on the target's Diagnosis.
                type: object
                properties:
                  diagnosis:
                    description: The Diagnosis.
                    type: string
                    maxLength: 253
                  verdict:
                    description: The model's own opinion.
                    type: string
                    enum:
                    - Healthy
                    - Starting
                    - Degraded
                    - Failed
                    - Unreachable
                    - Inconclusive
                  summary:
                    description: Its explanation.
                    type: string
                    maxLength: 500
                  quotes:
                    description: Those of its quotes that the evidence holds.
                    type: array
                    items:
                      description: Words that were found in a Diagnosis's evidence.
                      type: object
                      properties:
                        source:
                          description: The part of the evidence that holds them.
                          type: string
                          maxLength: 64
                        text:
                          description: The words.
                          type: string
                          maxLength: 300
                      required:
                      - source
                      - text
                    maxItems: 5
                  droppedQuotes:
                    description: How many of its quotes the evidence does not hold.
                    type: integer
                    default: 0
                    minimum: 0
                    format: int64
                required:
                - diagnosis
                - verdict
                - summary
              tuning:
                description: The change to the fleet's spec that a Tune asks a person to make.
                type: object
                properties:
                  fleetUid:
                    description: The UID of the fleet that was simulated.
                    type: string
                    maxLength: 64
                    minLength: 1
                  fleetGeneration:
                    description: The generation of its spec. Any other edit makes the Proposal Stale.
                    type: integer
                    minimum: 1
                    format: int64
                  changes:
                    description: What to change.
                    type: array
                    items:
                      description: A new value for one field.
                      type: object
                      properties:
                        field:
                          description: Its path under the fleet's `spec`.
                          type: string
                          enum:
                          - limits.maxDollarsPerHour
                          - limits.maxDollarsPerDay
                          - limits.maxDollarsPerMonth
                          - limits.minInstances
                          - limits.maxInstances
                          - offers.maxDollarsPerHour
                          - offers.maxDollarsPerProof
                          - offers.maxDownloadDollarsPerGb
                          - offers.gpuNames
                          - offers.minVram
                          - offers.minRam
                          - offers.minCores
                          - offers.minDownloadMbps
                          - offers.minReliability
                          - offers.countries
                          - offers.excludeCountries
                          - offers.verified
                          - offers.capacityTypes
                          - offers.onDemandShare
                          - scaling.mode
                          - scaling.minProofsPerHour
                          - scaling.scaleDownAfter
                          - scaling.keepStoppedFor
                          - scaling.resumeLate
                          - scaling.replaceForSavings
                          maxLength: 64
                        value:
                          description: 'In JSON, where text needs no quotes: `0.95`, `256Gi`, `["RTX 4090"]`.
                            Absent: the field is removed, and so gets its default.'
                          type: string
                          maxLength: 1000
                      required:
                      - field
                    maxItems: 6
                    minItems: 1
                  provesLess:
                    description: The advisor says that the fleet would make fewer proofs. Without this,
                      that is refused.
                    type: boolean
                    default: false
                  simulated:
                    description: The figures, from which the saving is worked out.
                    type: object
                    properties:
                      span:
                        description: The simulated time of each run.
                        type: string
                        maxLength: 32
                        x-kubernetes-validations:
                        - message: write a duration such as 90s, 15m or 1h30m; days come first, as in
                            1d12h
                          rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
                      demandFrom:
                        description: Record replays the fleet's own demand. Target is full load, for lack
                          of a record.
                        type: string
                        enum:
                        - Record
                        - Target
                      offers:
                        description: How many offers the simulated market had.
                        type: integer
                        minimum: 0
                        format: int64
                      seeds:
                        description: The result with each seed, from 0 up.
                        type: array
                        items:
                          description: Both specs, on the same machines and demand.
                          type: object
                          properties:
                            before:
                              description: The fleet's own spec.
                              type: object
                              properties:
                                dollars:
                                  description: All that it paid.
                                  type: number
                                  maximum: 1000000000.0
                                  minimum: 0
                                proofs:
                                  description: All that it proved.
                                  type: integer
                                  maximum: 1000000000
                                  minimum: 0
                                  format: int64
                                p95WaitMinutes:
                                  description: The wait that 95% of the proofs stayed within.
                                  type: number
                                  default: 0
                                  maximum: 1000000000.0
                                  minimum: 0
                              required:
                              - dollars
                              - proofs
                            after:
                              description: The changed spec.
                              type: object
                              properties:
                                dollars:
                                  description: All that it paid.
                                  type: number
                                  maximum: 1000000000.0
                                  minimum: 0
                                proofs:
                                  description: All that it proved.
                                  type: integer
                                  maximum: 1000000000
                                  minimum: 0
                                  format: int64
                                p95WaitMinutes:
                                  description: The wait that 95% of the proofs stayed within.
                                  type: number
                                  default: 0
                                  maximum: 1000000000.0
                                  minimum: 0
                              required:
                              - dollars
                              - proofs
                          required:
                          - before
                          - after
                        maxItems: 20
                        minItems: 3
                    required:
                    - span
                    - demandFrom
                    - offers
                    - seeds
                required:
                - fleetUid
                - fleetGeneration
                - changes
                - simulated
              expiresAfter:
                description: 'How long after its creation it may still be applied: 24h at most, or 7d
                  for a Tune.'
                type: string
                default: 1h
                maxLength: 32
                x-kubernetes-validations:
                - message: write a duration such as 90s, 15m or 1h30m; days come first, as in 1d12h
                  rule: self.matches(r'^(0|([0-9]{1,4}(\.[0-9]{1,3})?d|([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)))([0-9]{1,6}(\.[0-9]{1,6})?(ms|s|m|h)){0,3})$')
              model:
                description: The model that proposed it.
                type: string
                maxLength: 200
            required:
            - fleet
            - action
            - why
            x-kubernetes-validations:
            - fieldPath: .target
              message: target is required for Replace, Restart, Stop, Resume, Destroy
              rule: '!(self.action in [''Replace'', ''Restart'', ''Stop'', ''Resume'', ''Destroy'']) ||
                has(self.target)'
            - fieldPath: .reason
              message: reason is required for Stop, Destroy
              rule: '!(self.action in [''Stop'', ''Destroy'']) || has(self.reason)'
            - fieldPath: .tuning
              message: tuning is required for Tune, and for no other action
              rule: (self.action == 'Tune') == has(self.tuning)
            - fieldPath: .tuning
              message: 'tuning is immutable: only approved may change'
              rule: has(self.tuning) == has(oldSelf.tuning) && (!has(self.tuning) || self.tuning == oldSelf.tuning)
            - fieldPath: .machineId
              message: machineId is required for Note, Avoid
              rule: '!(self.action in [''Note'', ''Avoid'']) || has(self.machineId)'
            - fieldPath: .text
              message: text is required for Note, Alert
              rule: '!(self.action in [''Note'', ''Alert'']) || has(self.text)'
            - fieldPath: .explanation
              message: explanation is required for Explain
              rule: '!(self.action in [''Explain'']) || has(self.explanation)'
            - fieldPath: .severity
              message: 'severity is immutable: only approved may change'
              rule: has(self.severity) == has(oldSelf.severity) && (!has(self.severity) || self.severity
                == oldSelf.severity)
            - fieldPath: .explanation
              message: 'explanation is immutable: only approved may change'
              rule: has(self.explanation) == has(oldSelf.explanation) && (!has(self.explanation) || self.explanation
                == oldSelf.explanation)
            - fieldPath: .hold
              message: must be 3h or less
              rule: '!has(self.hold) || duration(self.hold.contains(''d'') ? ''%dms%s''.format([int(double(self.hold.split(''d'')[0])
                * 86400000.0 + 0.5), self.hold.split(''d'')[1]]) : self.hold) <= duration(''3h'')'
            - fieldPath: .expiresAfter
              message: must be from 1s to 24h, or to 168h for Tune
              rule: 'duration(self.expiresAfter.contains(''d'') ? ''%dms%s''.format([int(double(self.expiresAfter.split(''d'')[0])
                * 86400000.0 + 0.5), self.expiresAfter.split(''d'')[1]]) : self.expiresAfter) >= duration(''1s'')
                && duration(self.expiresAfter.contains(''d'') ? ''%dms%s''.format([int(double(self.expiresAfter.split(''d'')[0])
                * 86400000.0 + 0.5), self.expiresAfter.split(''d'')[1]]) : self.expiresAfter) <= duration(self.action
                == ''Tune'' ? ''168h'' : ''24h'')'
            - fieldPath: .fleet
              message: 'fleet is immutable: only approved may change'
              rule: has(self.fleet) == has(oldSelf.fleet) && (!has(self.fleet) || self.fleet == oldSelf.fleet)
            - fieldPath: .action
              message: 'action is immutable: only approved may change'
              rule: has(self.action) == has(oldSelf.action) && (!has(self.action) || self.action == oldSelf.action)
            - fieldPath: .why
              message: 'why is immutable: only approved may change'
              rule: has(self.why) == has(oldSelf.why) && (!has(self.why) || self.why == oldSelf.why)
            - fieldPath: .target
              message: 'target is immutable: only approved may change'
              rule: has(self.target) == has(oldSelf.target) && (!has(self.target) || self.target == oldSelf.target)
            - fieldPath: .offerId
              message: 'offerId is immutable: only approved may change'
              rule: has(self.offerId) == has(oldSelf.offerId) && (!has(self.offerId) || self.offerId ==
                oldSelf.offerId)
            - fieldPath: .priority
              message: 'priority is immutable: only approved may change'
              rule: has(self.priority) == has(oldSelf.priority) && (!has(self.priority) || self.priority
                == oldSelf.priority)
            - fieldPath: .reason
              message: 'reason is immutable: only approved may change'
              rule: has(self.reason) == has(oldSelf.reason) && (!has(self.reason) || self.reason == oldSelf.reason)
            - fieldPath: .reboot
              message: 'reboot is immutable: only approved may change'
              rule: has(self.reboot) == has(oldSelf.reboot) && (!has(self.reboot) || self.reboot == oldSelf.reboot)
            - fieldPath: .hold
              message: 'hold is immutable: only approved may change'
              rule: has(self.hold) == has(oldSelf.hold) && (!has(self.hold) || self.hold == oldSelf.hold)
            - fieldPath: .machineId
              message: 'machineId is immutable: only approved may change'
              rule: has(self.machineId) == has(oldSelf.machineId) && (!has(self.machineId) || self.machineId
                == oldSelf.machineId)
            - fieldPath: .text
              message: 'text is immutable: only approved may change'
              rule: has(self.text) == has(oldSelf.text) && (!has(self.text) || self.text == oldSelf.text)
            - fieldPath: .reading
              message: 'reading is immutable: only approved may change'
              rule: has(self.reading) == has(oldSelf.reading) && (!has(self.reading) || self.reading ==
                oldSelf.reading)
            - fieldPath: .expiresAfter
              message: 'expiresAfter is immutable: only approved may change'
              rule: has(self.expiresAfter) == has(oldSelf.expiresAfter) && (!has(self.expiresAfter) ||
                self.expiresAfter == oldSelf.expiresAfter)
            - fieldPath: .model
              message: 'model is immutable: only approved may change'
              rule: has(self.model) == has(oldSelf.model) && (!has(self.model) || self.model == oldSelf.model)
          status:
            description: What became of it. Only the operator writes it.
            type: object
            properties:
              outcome:
                description: Applying, Applied, Suggested (it waits for approval), Refused, Expired or
                  Stale.
                type: string
                enum:
                - Applying
                - Applied
                - Suggested
                - Refused
                - Expired
                - Stale
              code:
                description: The code of a refusal, such as 428.
                type: integer
                format: int64
              rule:
                description: The rule that refused it, such as DiagnosisRequired.
                type: string
              message:
                description: What was done, or why not.
                type: string
              instance:
                description: The VastInstance that was made or edited.
                type: string
              target:
                description: What it is about, for display.
                type: string
              flags:
                description: The risks of a Tune, such as RaisedCap or LooserTrust, which its approver
                  must accept.
                type: array
                items:
                  type: string
              decidedAt:
                description: When the outcome was set.
                type: string
                format: date-time
                pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
              observedGeneration:
                description: The generation that the outcome is for. Approval makes a new one, which is
                  checked again.
                type: integer
                format: int64
            default: {}
        required:
        - spec
        x-kubernetes-validations:
        - message: 'metadata.name must have at most 63 characters: a VastInstance may be named after it'
          rule: self.metadata.name.size() <= 63
# Generated from the models in provingfleet.api by `make generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: vastmachines.provingfleet.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: provingfleet.io
  names:
    kind: VastMachine
    listKind: VastMachineList
    plural: vastmachines
    singular: vastmachine
    categories:
    - proving
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Machine
      type: integer
      jsonPath: .spec.machineId
    - name: Avoid
      type: boolean
      jsonPath: .spec.avoid
    - name: GPU
      type: string
      jsonPath: .status.measurement.gpuName
    - name: Proofs/h
      type: number
      jsonPath: .status.measurement.proofsPerHour
    - name: Failure
      type: string
      jsonPath: .status.failures[0].cause
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Note
      type: string
      jsonPath: .spec.notes[0]
    schema:
      openAPIV3Schema:
        description: Notes, measurements and failures of one vast.ai machine.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: What people, Git and the advisor say about the machine.
            type: object
            properties:
              machineId:
                description: vast.ai's `machine_id`.
                type: integer
                minimum: 1
                format: int64
              avoid:
                description: Never rent it, and replace what runs on it.
                type: boolean
                default: false
              notes:
                description: Remarks for people and the advisor.
                type: array
                items:
                  type: string
                  maxLength: 500
                maxItems: 20
            required:
            - machineId
            x-kubernetes-validations:
            - fieldPath: .machineId
              message: machineId is immutable
              rule: self.machineId == oldSelf.machineId
          status:
            description: What the operator has seen of it. Entries expire.
            type: object
            properties:
              measurement:
                description: Its newest rate.
                type: object
                properties:
                  gpuName:
                    description: The GPU model.
                    type: string
                  numGpus:
                    description: How many GPUs the slice had.
                    type: integer
                    format: int64
                  ramGib:
                    description: Its share of RAM.
                    type: integer
                    format: int64
                  cores:
                    description: Its share of vCPUs, if that was stated.
                    type: number
                  cpuName:
                    description: The CPU model, if that was stated.
                    type: string
                    maxLength: 64
                  proofsPerHour:
                    description: Its rate while busy, or else its benchmark.
                    type: number
                  at:
                    description: When it was measured.
                    type: string
                    format: date-time
                    pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                required:
                - gpuName
                - numGpus
                - ramGib
                - proofsPerHour
                - at
              failures:
                description: Its recent failures.
                type: array
                items:
                  description: A rental that vanished or was removed for a fault, and the ban on its machine.
                  type: object
                  properties:
                    vastId:
                      description: The rental.
                      type: integer
                      format: int64
                    cause:
                      description: The Diagnosis's cause, or Vanished if the rental ended unasked.
                      type: string
                    at:
                      description: When it was found.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    until:
                      description: The planner does not rent the machine until then.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    fleet:
                      description: The fleet that rented it.
                      type: string
                    workerRevision:
                      description: A hash of the `worker` that it ran.
                      type: string
                    inDoubt:
                      description: The fault may lie elsewhere, so the ban is short, and a change of `worker`
                        lifts it.
                      type: boolean
                    confirmed:
                      description: It failed again while other machines did well, so nothing shortens
                        the ban.
                      type: boolean
                  required:
                  - vastId
                  - cause
                  - at
                  - until
              bids:
                description: How its latest bids fared. An interruption is no failure.
                type: array
                items:
                  description: How one bid fared on the machine.
                  type: object
                  properties:
                    vastId:
                      description: The rental.
                      type: integer
                      format: int64
                    at:
                      description: When this was last brought up to date.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    hours:
                      description: How long it held the GPU. 0 if the bid lost at once.
                      type: number
                    interruptions:
                      description: How many times it lost the GPU.
                      type: integer
                      default: 0
                      format: int64
                    pausedHours:
                      description: How long it was waited for.
                      type: number
                      default: 0
                    givenUp:
                      description: It ended during an interruption.
                      type: boolean
                      default: false
                    stopped:
                      description: We had stopped it at that time.
                      type: boolean
                      default: false
                    stoppedHours:
                      description: How long we had kept it stopped by then.
                      type: number
                      default: 0
                  required:
                  - vastId
                  - at
                  - hours
            default: {}
        required:
        - spec
# Generated from the models in provingfleet.api by `make generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ledgers.provingfleet.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: provingfleet.io
  names:
    kind: Ledger
    listKind: LedgerList
    plural: ledgers
    singular: ledger
    categories:
    - proving
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Max$/h
      type: number
      jsonPath: .status.limits.maxDollarsPerHour
    - name: Max$/month
      type: number
      jsonPath: .status.limits.maxDollarsPerMonth
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: The month's spending of every fleet. The operator keeps one, named `provingfleet`.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: There is nothing to set.
            type: object
            properties: {}
            default: {}
          status:
            description: The accounts of the fleets, deleted ones included.
            type: object
            properties:
              limits:
                description: The caps that the operator runs with.
                type: object
                properties:
                  maxDollarsPerHour:
                    description: The cap on GPU and disk.
                    type: number
                  maxDollarsPerMonth:
                    description: The cap on everything in one UTC month.
                    type: number
                default: {}
              fleets:
                description: By the fleet's name.
                type: object
                additionalProperties:
                  description: What was spent and launched under one fleet's name.
                  type: object
                  properties:
                    uid:
                      description: The fleet that last had the name.
                      type: string
                      default: ''
                    sequence:
                      description: Its newest grant that is counted here.
                      type: integer
                      default: 0
                      format: int64
                    reservedAt:
                      description: Set while that grant is counted here and not yet seen in the fleet's
                        status.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    today:
                      description: The day's cost.
                      type: object
                      properties:
                        day:
                          description: The UTC day.
                          type: string
                          format: date
                        dollars:
                          description: What the day had cost at `at`.
                          type: number
                        at:
                          description: When the rate last changed.
                          type: string
                          format: date-time
                          pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                        dollarsPerHour:
                          description: The rate since then.
                          type: number
                      required:
                      - day
                      - dollars
                      - at
                      - dollarsPerHour
                    month:
                      description: The month's cost.
                      type: object
                      properties:
                        month:
                          description: The first day of the UTC month.
                          type: string
                          format: date
                        since:
                          description: When the count began.
                          type: string
                          format: date-time
                          pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                        dollars:
                          description: What the month had cost at `at`.
                          type: number
                          default: 0
                        trafficDollars:
                          description: The part of that which is an allowance for traffic.
                          type: number
                          default: 0
                        uncountedDollars:
                          description: The part which was added because vast.ai had charged more than
                            the operator's sum.
                          type: number
                          default: 0
                        partial:
                          description: The fleet is older than the count, and vast.ai's charges have yet
                            to fill in the rest.
                          type: boolean
                          default: false
                        at:
                          description: When the rates last changed.
                          type: string
                          format: date-time
                          pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                        perHour:
                          description: The rates since then.
                          type: object
                          properties:
                            rent:
                              description: GPU and disk, with launches and queued starts at full price.
                              type: number
                              default: 0
                            traffic:
                              description: The traffic of proving at full capacity.
                              type: number
                              default: 0
                            staying:
                              description: What is left of `rent` once the granted removals are done.
                              type: number
                              default: 0
                            disks:
                              description: What would be left of it with every rental stopped.
                              type: number
                              default: 0
                          default:
                            rent: 0.0
                            traffic: 0.0
                            staying: 0.0
                            disks: 0.0
                      required:
                      - month
                      - since
                      - at
                    launches:
                      description: The launches that still count toward a launch limit.
                      type: array
                      items:
                        description: A launch that counts toward a launch limit.
                        type: object
                        properties:
                          at:
                            description: When it was granted.
                            type: string
                            format: date-time
                            pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                          priority:
                            description: Which limit it counts toward.
                            type: string
                            enum:
                            - Normal
                            - Emergency
                        required:
                        - at
                        - priority
                  required:
                  - month
            default: {}
        required:
        - spec
# Generated from the models in provingfleet.api by `make generate`.
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: historypages.provingfleet.io
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: provingfleet.io
  names:
    kind: HistoryPage
    listKind: HistoryPageList
    plural: historypages
    singular: historypage
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: true
    storage: true
    additionalPrinterColumns:
    - name: First
      type: string
      jsonPath: .spec.records[0].at
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    schema:
      openAPIV3Schema:
        description: Up to 100 records of one UTC day. Read them with `kubectl proving history`.
        type: object
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The records. The operator adds to them, and never changes one.
            type: object
            properties:
              records:
                description: In the order in which they were stored.
                type: array
                items:
                  description: One thing that happened.
                  type: object
                  properties:
                    key:
                      description: The same whenever this event is derived again, so that it is stored
                        once.
                      type: string
                      maxLength: 64
                    at:
                      description: When it happened.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    kind:
                      description: What happened, such as Launch, Destroy, Refusal or Halt.
                      type: string
                      maxLength: 64
                    fleet:
                      description: The fleet.
                      type: string
                      maxLength: 64
                    instance:
                      description: The VastInstance.
                      type: string
                      maxLength: 64
                    vastId:
                      description: The rental.
                      type: integer
                      format: int64
                    by:
                      description: 'The Kubernetes user, or else planner, advisor, operator or plugin.
                        Absent: not known.'
                      type: string
                      maxLength: 253
                    claimed:
                      description: '`by` is only what an annotation says, which anyone who may edit the
                        object can write.'
                      type: boolean
                    request:
                      description: Names the write that led to it. The record of kind Request for that
                        write has the user.
                      type: string
                      maxLength: 64
                    reason:
                      description: 'Why, as one constant word: a removal''s reason, a refusal''s rule,
                        or a verdict.'
                      type: string
                      maxLength: 64
                    why:
                      description: Why, in words. Some of them may be a host's or a model's.
                      type: string
                      maxLength: 400
                    machineId:
                      description: vast.ai's id of the physical machine.
                      type: integer
                      format: int64
                    gpu:
                      description: The GPUs, such as `2x RTX 4090`.
                      type: string
                      maxLength: 64
                    dollarsPerHour:
                      description: The price of a launch.
                      type: number
                    bid:
                      description: What an interruptible rental bids for its GPUs, in dollars an hour.
                      type: number
                    interruptions:
                      description: In the End of a bid, how often it was interrupted.
                      type: integer
                      format: int64
                    choice:
                      description: How a launch's offer ranked.
                      type: object
                      properties:
                        offerId:
                          description: The offer that was rented.
                          type: integer
                          format: int64
                        dollarsPerProof:
                          description: Its estimated cost of a proof.
                          type: number
                        rank:
                          description: 1 is the cheapest. A dearer offer is rented if its size fits the
                            fleet better.
                          type: integer
                          format: int64
                        of:
                          description: How many offers there were.
                          type: integer
                          format: int64
                        runnerUp:
                          description: The best of the others.
                          type: object
                          properties:
                            offerId:
                              description: vast.ai's offer id.
                              type: integer
                              format: int64
                            gpu:
                              description: Its GPUs.
                              type: string
                              maxLength: 64
                            dollarsPerHour:
                              description: Its price.
                              type: number
                            dollarsPerProof:
                              description: Its estimated cost of a proof.
                              type: number
                          required:
                          - gpu
                          - dollarsPerHour
                          - dollarsPerProof
                      required:
                      - dollarsPerProof
                      - rank
                      - of
                    since:
                      description: In an End, when the rental began. In a Return, when the interruption
                        did.
                      type: string
                      format: date-time
                      pattern: ^[12][-0-9]{9}T[0-9:]{8}(\.[0-9]+)?(Z|[+-][01][0-9]:[0-5][0-9])$
                    proofs:
                      description: In an End, all that the rental proved. In a Proofs, what it proved
                        on that UTC day.
                      type: integer
                      format: int64
                    busyHours:
                      description: The time that the day's proofs take at the machine's full rate.
                      type: number
                  required:
                  - key
                  - at
                  - kind
                maxItems: 100
        required:
        - spec
{{- end }}

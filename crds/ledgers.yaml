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

{{- if (include "provingfleet.gateway" . | fromYaml).enabled }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" "provingfleet-gateway" "namespace" .Release.Namespace) -}}
apiVersion: v1
kind: ServiceAccount
{{ include "provingfleet.metadata" (list . "provingfleet-gateway" .Release.Namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "provingfleet.metadata" (list . "provingfleet-gateway" .Values.watchNamespace) }}
rules:
  - apiGroups: [provingfleet.io]
    resources: [provingfleets, vastinstances]
    verbs: [get, list, watch]
---
{{ include "provingfleet.binding" (list . "provingfleet-gateway" .Values.watchNamespace $subjects) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "provingfleet.metadata" (list . "provingfleet-gateway" .Release.Namespace) }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [provingfleet-gateway-ssh]
    verbs: [get]
---
{{ include "provingfleet.binding" (list . "provingfleet-gateway" .Release.Namespace $subjects) }}
{{- end }}

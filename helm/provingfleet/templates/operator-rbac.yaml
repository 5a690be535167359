{{- $subjects := list (dict "kind" "ServiceAccount" "name" "provingfleet" "namespace" .Release.Namespace) }}
{{- $clusterName := include "provingfleet.clusterName" . -}}
apiVersion: v1
kind: ServiceAccount
{{ include "provingfleet.metadata" (list . "provingfleet" .Release.Namespace) }}
---
# Deleting the watched namespace deletes its Roles, and the operator must still destroy the rentals
# and finish its finalizers. An admission policy keeps these writes to that namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "provingfleet.metadata" (list . $clusterName "") }}
rules:
  {{- include "provingfleet.readRule" . | nindent 2 }}
  - apiGroups: [provingfleet.io]
    resources:
      - provingfleets
      - vastinstances
      - vastmachines
      - provingfleets/status
      - vastinstances/status
      - diagnoses/status
      - proposals/status
      - vastmachines/status
      - ledgers/status
    verbs: [patch]
  - apiGroups: [provingfleet.io]
    resources: [vastinstances, diagnoses, proposals, vastmachines]
    verbs: [delete]
  {{- if .Values.webhook.enabled }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [{{ $clusterName }}]
    verbs: [get, patch]
  {{- end }}
---
{{ include "provingfleet.binding" (list . $clusterName "" $subjects) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "provingfleet.metadata" (list . "provingfleet" .Values.watchNamespace) }}
rules:
  - apiGroups: [provingfleet.io]
    resources: [ledgers, vastinstances, diagnoses, vastmachines]
    verbs: [create]
  - apiGroups: [provingfleet.io]
    resources: [historypages]
    verbs: [get, list, create, patch, delete]
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [provingfleet.heartbeat]
    verbs: [get, update]
---
{{ include "provingfleet.binding" (list . "provingfleet" .Values.watchNamespace $subjects) }}
---
# RBAC cannot narrow `create` to a name.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "provingfleet.metadata" (list . "provingfleet" .Release.Namespace) }}
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [provingfleet-webhook-tls, provingfleet-ssh, provingfleet-gateway-ssh, provingfleet-redactions]
    verbs: [get, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [provingfleet, {{ $clusterName }}]
    verbs: [get, update]
---
{{ include "provingfleet.binding" (list . "provingfleet" .Release.Namespace $subjects) }}

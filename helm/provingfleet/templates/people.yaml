{{- $edit := list
  (dict "resources" (list "provingfleets" "vastinstances" "diagnoses" "vastmachines") "verbs" (list "create" "update" "patch" "delete"))
  (dict "resources" (list "provingfleets/scale") "verbs" (list "get" "update" "patch"))
}}
{{- $roles := dict
  "viewer" list
  "editor" $edit
  "approver" (list (dict "resources" (list "proposals") "verbs" (list "update" "patch" "delete" "approve")))
  "overrider" (append $edit (dict "resources" (list "vastinstances") "verbs" (list "override")))
}}
{{- range $role, $rules := $roles }}
{{- $name := print "provingfleet-" $role }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "provingfleet.metadata" (list $ $name $.Values.watchNamespace) }}
rules:
  {{- include "provingfleet.readRule" $ | nindent 2 }}
  - apiGroups: [provingfleet.io]
    resources: [historypages]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [get, list, watch]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [provingfleet.heartbeat]
    verbs: [get]
  {{- range $rules }}
  - apiGroups: [provingfleet.io]
    resources: [{{ join ", " .resources }}]
    verbs: [{{ join ", " .verbs }}]
  {{- end }}
{{- with get $.Values.people (print $role "s") }}
---
{{ include "provingfleet.binding" (list $ $name $.Values.watchNamespace .) }}
{{- end }}
{{- end }}

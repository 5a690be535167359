{{- $advisor := .Values.advisor }}
{{- $subjects := list (dict "kind" "ServiceAccount" "name" "provingfleet-advisor" "namespace" .Release.Namespace) -}}
apiVersion: v1
kind: ServiceAccount
{{ include "provingfleet.metadata" (list . "provingfleet-advisor" .Release.Namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "provingfleet.metadata" (list . "provingfleet-advisor" .Values.watchNamespace) }}
rules:
  {{- include "provingfleet.readRule" . | nindent 2 }}
  - apiGroups: [provingfleet.io]
    resources: [diagnoses, proposals]
    verbs: [create]
---
{{ include "provingfleet.binding" (list . "provingfleet-advisor" .Values.watchNamespace $subjects) }}
{{- if $advisor.enabled }}
---
apiVersion: apps/v1
kind: Deployment
{{ include "provingfleet.metadata" (list . "provingfleet-advisor" .Release.Namespace) }}
spec:
  # Two at once would propose everything twice.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "provingfleet.selector" "advisor" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "provingfleet.selector" "advisor" | nindent 8 }}
      {{- with $advisor.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: provingfleet-advisor
      {{- include "provingfleet.pod" (list . $advisor) | nindent 6 }}
      containers:
        - name: advisor
          args: [advise]
          {{- include "provingfleet.container" (list . $advisor) | nindent 10 }}
          ports:
            - {name: http, containerPort: 8080}
          env:
            {{- include "provingfleet.env" (dict
              "PROVINGFLEET_NAMESPACE" .Values.watchNamespace
              "PROVINGFLEET_MODEL" (required "advisor.model is required when advisor.enabled is true" $advisor.model)
              "PROVINGFLEET_EXTRA_BODY" (and $advisor.extraBody (toJson $advisor.extraBody))
              "PROVINGFLEET_LOG_FORMAT" .Values.logFormat
              "PROVINGFLEET_BIND_ADDRESS" .Values.bindAddress
              "PROVINGFLEET_HTTP_PORT" 8080
              "PROVINGFLEET_ADVISOR_OUTPUT" $advisor.output
              "PROVINGFLEET_ADVISOR_INTERVAL" $advisor.interval
              "PROVINGFLEET_ADVISOR_PATROL" $advisor.patrol
              "PROVINGFLEET_ADVISOR_TIMEOUT" $advisor.timeout
              "PROVINGFLEET_ADVISOR_TOKENS_PER_DAY" (int64 $advisor.tokensPerDay)
              "PROVINGFLEET_ADVISOR_STATE_DIR" "/tmp"
              "OPENAI_BASE_URL" (required "set advisor.baseUrl, such as https://api.openai.com/v1" $advisor.baseUrl)
            ) | trim | nindent 12 }}
            {{- if $advisor.apiKeySecret.name }}
            - name: OPENAI_API_KEY
              valueFrom:
                secretKeyRef: {{ toJson $advisor.apiKeySecret }}
            {{- end }}
            {{- with $advisor.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
---
apiVersion: v1
kind: Service
{{ include "provingfleet.metadata" (list . "provingfleet-advisor" .Release.Namespace) }}
    app.kubernetes.io/component: advisor
spec:
  selector:
    {{- include "provingfleet.selector" "advisor" | nindent 4 }}
  ports:
    - {name: http, port: 8080, targetPort: http}
{{- end }}

{{- $operator := .Values.operator }}
{{- $gateway := include "provingfleet.gateway" . | fromYaml -}}
apiVersion: apps/v1
kind: Deployment
{{ include "provingfleet.metadata" (list . "provingfleet" .Release.Namespace) }}
spec:
  replicas: {{ $operator.replicas }}
  selector:
    matchLabels:
      {{- include "provingfleet.selector" "operator" | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "provingfleet.selector" "operator" | nindent 8 }}
      {{- with $operator.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: provingfleet
      {{- include "provingfleet.pod" (list . $operator) | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "provingfleet.selector" "operator" | nindent 14 }}
      containers:
        - name: operator
          args: [run]
          {{- include "provingfleet.container" (list . $operator) | nindent 10 }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: webhook, containerPort: 9443}
          env:
            {{- include "provingfleet.env" (dict
              "PROVINGFLEET_NAMESPACE" .Values.watchNamespace
              "PROVINGFLEET_OPERATOR_NAMESPACE" .Release.Namespace
              "PROVINGFLEET_INSTALLATION" .Values.installation
              "PROVINGFLEET_POLL_INTERVAL" $operator.pollInterval
              "PROVINGFLEET_REAP_UNTRACKED" $operator.reapUntracked
              "PROVINGFLEET_MAX_DOLLARS_PER_HOUR" (include "provingfleet.number" (.Values.limits).maxDollarsPerHour)
              "PROVINGFLEET_MAX_DOLLARS_PER_MONTH" (include "provingfleet.number" (.Values.limits).maxDollarsPerMonth)
              "PROVINGFLEET_HISTORY_RETENTION" $operator.historyRetention
              "PROVINGFLEET_CREDIT_RUNWAY" .Values.alerts.creditRunway
              "PROVINGFLEET_DIGEST_HOUR" (include "provingfleet.number" .Values.alerts.digestHour)
              "PROVINGFLEET_LOG_FORMAT" .Values.logFormat
              "PROVINGFLEET_BIND_ADDRESS" .Values.bindAddress
              "PROVINGFLEET_HTTP_PORT" 8080
              "PROVINGFLEET_WEBHOOK_PORT" 9443
              "PROVINGFLEET_WEBHOOK_CONFIGURATION" (ternary (include "provingfleet.clusterName" .) "" .Values.webhook.enabled)
              "PROVINGFLEET_GATEWAY_URL" (and $gateway.enabled (printf "http://provingfleet-gateway-pods.%s.svc:9821" .Release.Namespace))
              "VAST_URL" .Values.vast.url
              "VAST_API_KEY_FILE" "/etc/provingfleet/vast/api-key"
            ) | trim | nindent 12 }}
            {{- if .Values.alerts.webhookSecret.name }}
            - name: PROVINGFLEET_ALERT_WEBHOOK_URL
              valueFrom:
                secretKeyRef: {{ toJson .Values.alerts.webhookSecret }}
            {{- end }}
            {{- if (.Values.alerts.heartbeatSecret).name }}
            - name: PROVINGFLEET_HEARTBEAT_URL
              valueFrom:
                secretKeyRef: {{ toJson .Values.alerts.heartbeatSecret }}
            {{- end }}
            {{- with $operator.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          volumeMounts:
            # No subPath: the kubelet would never refresh the key.
            - {name: vast, mountPath: /etc/provingfleet/vast, readOnly: true}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: vast
          secret:
            secretName: {{ .Values.vast.apiKeySecret.name | quote }}
            defaultMode: 288  # 0440
            items:
              - {key: {{ .Values.vast.apiKeySecret.key | quote }}, path: api-key}
        - name: tmp
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
---
apiVersion: v1
kind: Service
{{ include "provingfleet.metadata" (list . "provingfleet" .Release.Namespace) }}
    app.kubernetes.io/component: operator
spec:
  selector:
    {{- include "provingfleet.selector" "operator" | nindent 4 }}
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
    - {name: http, port: 8080, targetPort: http}
{{- if gt (int $operator.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "provingfleet.metadata" (list . "provingfleet" .Release.Namespace) }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "provingfleet.selector" "operator" | nindent 6 }}
{{- end }}

name: Publish

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  ci:
    uses: ./.github/workflows/ci.yaml

  publish:
    needs: ci
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
      - uses: azure/setup-helm@v4
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - name: The tag is the version
        run: |
          version="${GITHUB_REF_NAME#v}"
          grep -Fx "version = \"$version\"" pyproject.toml
          echo "VERSION=$version" >>"$GITHUB_ENV"
          echo "IMAGE=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_ENV"
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}
      - name: Image
        run: >-
          docker buildx build --push --platform linux/amd64,linux/arm64
          -f operator/Dockerfile -t "$IMAGE:$VERSION" .
      - name: Chart
        run: |
          sed -i "s|^  repository: .*|  repository: $IMAGE|" helm/provingfleet/values.yaml
          helm package helm/provingfleet
          helm push "provingfleet-$VERSION.tgz" "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"

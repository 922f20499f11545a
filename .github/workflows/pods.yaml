name: pods

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  kind:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
    # The upgrade builds the last release from the history.
    - uses: actions/checkout@v4
      with: {fetch-depth: 0}
    - uses: mamba-org/setup-micromamba@v2
    - uses: helm/kind-action@v1
      with: {cluster_name: corbel, config: tests/pods/kind.yaml}
    - name: Fetch the manifests of Argo CD and Flux
      working-directory: ${{ runner.temp }}
      run: |
        curl -fsSLo argocd.yaml https://raw.githubusercontent.com/argoproj/argo-cd/v3.3.14/manifests/core-install.yaml
        curl -fsSLo flux.yaml https://github.com/fluxcd/flux2/releases/download/v2.9.6/install.yaml
    - name: Run the suite
      run: |
        kubectl patch storageclass standard --patch '{"allowVolumeExpansion": true}'
        host=$(docker inspect corbel-control-plane --format '{{.NetworkSettings.Networks.kind.Gateway}}')
        python3 tests/pods --kubeconfig ~/.kube/config --host-address "$host" \
          --load-image 'kind load image-archive --name corbel' \
          --argocd "$RUNNER_TEMP/argocd.yaml" --flux "$RUNNER_TEMP/flux.yaml"
    - uses: actions/upload-artifact@v4
      if: failure()
      with:
        name: logs
        path: |
          ~/.cache/corbel-pods/run/*.log
          ~/.cache/corbel-pods/run/*.xml

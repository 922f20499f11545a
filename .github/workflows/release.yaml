name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    steps:
    - uses: actions/checkout@v4
      with: {fetch-depth: 0}
    - run: rustup default 1.95
    - run: .ci/run

  build:
    strategy:
      matrix:
        # Their C library is no newer than the image's.
        include:
        - {runner: ubuntu-22.04, arch: amd64}
        - {runner: ubuntu-22.04-arm, arch: arm64}
    runs-on: ${{ matrix.runner }}
    steps:
    - uses: actions/checkout@v4
    - run: rustup default 1.95
    - if: matrix.arch == 'amd64'
      uses: actions/setup-python@v5
      with: {python-version: "3.11"}
    - if: matrix.arch == 'amd64'
      run: |
        sudo apt-get update -qq && sudo apt-get install -qq --yes valgrind
        cargo build-ordered
    - if: matrix.arch != 'amd64'
      run: cargo build --profile dist --locked
    - name: Check that the tag is the version
      run: test "$(target/dist/corbel --version)" = "corbel ${GITHUB_REF_NAME#v}"
    - run: SOURCE_DATE_EPOCH=$(git log -1 --format=%ct) deploy/release/package.sh target/dist/corbel dist
    - name: Run the demo from the archive
      if: matrix.arch == 'amd64'
      run: |
        tar -xzf dist/corbel-*.tar.gz -C "$RUNNER_TEMP"
        cd "$RUNNER_TEMP"/corbel-*/
        ./corbel demo
        ./corbel dev down
    - uses: actions/upload-artifact@v4
      with: {name: "${{ matrix.arch }}", path: dist}

  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
    - uses: actions/checkout@v4
    - uses: actions/download-artifact@v4
      with: {path: binaries, pattern: "a*64"}
    - uses: docker/setup-buildx-action@v3
    - name: Check and unpack the archives
      run: |
        mkdir dist
        for folder in binaries/*; do
          (cd "$folder" && sha256sum --check SHA256SUMS && tar -xzf corbel-*.tar.gz --strip-components=1)
          mv "$folder"/corbel-*.tar.gz dist
        done
    - name: Publish the image, and the chart with its digest
      run: |
        image="ghcr.io/${GITHUB_REPOSITORY,,}"
        version="${GITHUB_REF_NAME#v}"
        docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
        docker buildx build . --file deploy/Dockerfile --build-context binaries=binaries \
          --platform linux/amd64,linux/arm64 --tag "$image:$version" --push --metadata-file image.json
        digest=$(jq -r '."containerimage.digest"' image.json)
        sed -i -e "s|^  repository: corbel$|  repository: $image|" -e "s|^  digest: \"\"$|  digest: $digest|" \
          deploy/chart/values.yaml
        helm package deploy/chart --destination dist
        helm push "dist/corbel-$version.tgz" "oci://ghcr.io/${GITHUB_REPOSITORY_OWNER,,}/charts"
    - name: Publish the catalog as packages
      run: deploy/release/catalog.sh binaries/amd64/corbel "ghcr.io/${GITHUB_REPOSITORY,,}/catalog"
    - name: Publish the archives
      run: |
        (cd dist && sha256sum corbel-* >SHA256SUMS)
        gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*

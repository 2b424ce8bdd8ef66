# Paths are relative to the repository's root.
version: v2
clean: true
inputs:
  - directory: proto
plugins:
  - local: protoc-gen-es
    out: examples/typescript/gen
    opt: [target=ts, import_extension=js]

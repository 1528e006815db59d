version: v2
plugins:
  - local: [go, tool, -modfile=tools/protoc/go.mod, protoc-gen-go]
    out: .
    opt: module=github.com/remuda/remuda
  - local: [go, tool, -modfile=tools/protoc/go.mod, protoc-gen-go-grpc]
    out: .
    opt: module=github.com/remuda/remuda

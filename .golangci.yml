version: "2"

run:
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - forbidigo
    - gocognit
    - gocritic
    - intrange
    - lll
    - makezero
    - misspell
    - modernize
    - nilerr
    - nilnesserr
    - nolintlint
    - predeclared
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        # Each layer may import itself and those that it lists, which are all below it.
        provider-layer:
          files: ["**/internal/provider/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny: &project [{ pkg: github.com/lakeform/terraform-provider-iceberg/internal, desc: "imports point down the layers" }]
          allow:
            - &provider github.com/lakeform/terraform-provider-iceberg/internal/provider
            - &history github.com/lakeform/terraform-provider-iceberg/internal/history
            - &pipeline github.com/lakeform/terraform-provider-iceberg/internal/pipeline
            - &sink github.com/lakeform/terraform-provider-iceberg/internal/sink
            - &changelog github.com/lakeform/terraform-provider-iceberg/internal/changelog
            - &scan github.com/lakeform/terraform-provider-iceberg/internal/scan
            - &catalog github.com/lakeform/terraform-provider-iceberg/internal/catalog
            - &rules github.com/lakeform/terraform-provider-iceberg/internal/rules
            - &storage github.com/lakeform/terraform-provider-iceberg/internal/storage
            - &base github.com/lakeform/terraform-provider-iceberg/internal/base
        cli-layer:
          files: ["**/internal/cli/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny: *project
          allow:
            - &cli github.com/lakeform/terraform-provider-iceberg/internal/cli
            - *history
            - *pipeline
            - *sink
            - *changelog
            - *scan
            - *catalog
            - *rules
            - *storage
            - *base
        history-layer:
          files: ["**/internal/history/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny: *project
          allow:
            - *history
            - *changelog
            - *scan
            - *catalog
            - *rules
            - &format github.com/lakeform/terraform-provider-iceberg/internal/format
            - *storage
            - *base
        pipeline-layer:
          files: ["**/internal/pipeline/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny: *project
          allow: [*pipeline, *sink, *changelog, *scan, *catalog, *rules, *base]
        sink-layer:
          files: ["**/internal/sink/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny: *project
          allow: [*sink, *changelog, *scan, *rules, *format, *storage, *base]
        changelog-layer:
          files: ["**/internal/changelog/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny: *project
          allow: [*changelog, *scan, *rules, *format, *storage, *base]
        scan-layer:
          files: ["**/internal/scan/**", "!$test"]
          list-mode: lax
          deny: *project
          allow: [*scan, *rules, *format, *storage, *base]
        catalog-layer:
          files: ["**/internal/catalog/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny: *project
          allow: [*catalog, *format, *storage, *base]
        rules-layer:
          files: ["**/internal/rules/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny: *project
          allow: [*rules, *format, *base]
        format-layer:
          files: ["**/internal/format/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny: *project
          allow: [*format, *base]
        storage-layer:
          files: ["**/internal/storage/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny: *project
          allow: [*storage, *base]
        base-layer:
          files: ["**/internal/base/**", "!$test", "!**/*test/**"]
          list-mode: lax
          deny: *project
          allow: [*base]
        sinks-only-through-the-contract:
          files: ["**/internal/pipeline/**", "**/internal/cli/**", "**/internal/provider/**", "!$test"]
          deny:
            - { pkg: github.com/lakeform/terraform-provider-iceberg/internal/sink/file, desc: go through package registry }
            - { pkg: github.com/lakeform/terraform-provider-iceberg/internal/sink/kafka, desc: go through package registry }
            - { pkg: github.com/lakeform/terraform-provider-iceberg/internal/sink/opensearch, desc: go through package registry }
            - { pkg: github.com/lakeform/terraform-provider-iceberg/internal/sink/postgresql, desc: go through package registry }
        temporal-only-in-its-driver:
          files: ["!**/internal/pipeline/temporal/**"]
          deny:
            - pkg: go.temporal.io
              desc: a sync must run without a server
        terraform-only-in-provider:
          files: ["!**/internal/provider/**", "!**/internal/test/acceptance/**", "!**/internal/test/bench/**"]
          deny:
            - pkg: github.com/hashicorp/terraform-plugin
              desc: rules live in the domain packages, and are tested without Terraform
        opensearch-only-in-its-sink:
          files: ["!**/internal/sink/opensearch/**"]
          deny:
            - pkg: github.com/opensearch-project
              desc: go through the sink interface
        kafka-only-in-its-sink:
          files: ["!**/internal/sink/kafka/**", "!**/internal/test/**"]
          deny:
            - pkg: github.com/twmb/franz-go
              desc: go through the sink interface
        testbed-only-in-tests:
          files: ["!$test", "!**/internal/test/testbed/**", "!**/internal/test/bench/**", "!**/*test/**"]
          deny:
            - pkg: github.com/lakeform/terraform-provider-iceberg/internal/test/testbed
              desc: the product must not link the test bed
    exhaustive:
      default-signifies-exhaustive: true
      # Arrow has some forty types, and a switch names those that it treats apart.
      ignore-enum-types: arrow\.Type$
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^table\.(WithRowFilter|WithOverwriteFilter|(Table|Transaction)\.Delete)$
          pkg: ^github\.com/apache/iceberg-go/table$
          msg: iceberg-go's row filters fail without Substrait's definitions (see internal/nosubstrait); use package filter
    gocognit:
      min-complexity: 30
    lll:
      line-length: 140
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{ allowTypesBefore: "*testing.T,testing.TB" }]
        - name: early-return
        - name: error-return
        - name: exported
          arguments: [disableChecksOnMethods, disableStutteringCheck]
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-naming
    staticcheck:
      # ST1005: the details of a fault are whole sentences. SA5011 takes testing.TB.Fatal to return.
      checks: [all, -ST1005, -QF1008, -SA5011]
  exclusions:
    presets: [std-error-handling]
    rules:
      - path: _test\.go
        linters: [gocognit, unparam]

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/lakeform/terraform-provider-iceberg]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

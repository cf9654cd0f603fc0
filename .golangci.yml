version: "2"

run:
  build-tags: [slow]

linters:
  default: standard
  enable: [bodyclose, copyloopvar, durationcheck, errorlint, makezero, misspell, nolintlint, unconvert, usestdlibvars, wastedassign]
  settings:
    errcheck:
      exclude-functions:
        # `defer job.Leave(ctx)` is the documented idiom, like sql.Tx's Rollback.
        - (*github.com/muster-ft/muster/ft.Job).Leave
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln

formatters:
  enable: [gofmt]

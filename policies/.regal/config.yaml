rules:
  imports:
    unresolved-reference:
      # The gateway generates `data.site_list`, and custom rules define `exempt`.
      except-paths: [data.site_list, data.site_list.*, data.fumehood.*.exempt]
  style:
    external-reference:
      # Functions read `data.site_list` and `input` by design.
      level: ignore
  performance:
    with-outside-test-context:
      ignore:
        files: ["*_test.rego"]

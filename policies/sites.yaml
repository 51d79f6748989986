# The site list. Levels: deny, read, ask, browse, write. See docs/policy.md.
default: browse # for public sites that are not listed
sites:
  # - match: "*.wikipedia.org"
  #   level: read
  # - match: https://erp.corp.example
  #   level: write
  #   private: true
  #   resources: [cdn.corp.example]
  #   signin: [https://id.example]
  #   queries: [/search]
  #   position: true
  #   ask: ["/payments/**"]

default: deny
sites:
  - {match: "erp.test:*", level: write, private: true}

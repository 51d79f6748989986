default: deny
sites:
  - {match: "localhost:*", level: write, private: true, ask: ["/held/**"]}

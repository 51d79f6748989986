// Extracts values from the rules of style sheets, and scans a sheet again only if its list of rules changes.

/** @template T @template {CSSRule} R */
export class RuleIndex {
  /** @type {WeakMap<CSSStyleSheet, { length: number, lastRule: CSSRule, entries: T[], imports: CSSImportRule[] }>} */
  scansBySheet = new WeakMap();

  /** @param {(rule: R) => T[]} extractEntries @param {new () => R} ruleType the rules that it receives */
  constructor(extractEntries, ruleType) {
    this.ruleType = ruleType;
    this.extractEntries = extractEntries;
  }

  /** Has a null for each cross-origin sheet, whose rules cannot be read. @param {Document | ShadowRoot} root */
  listEntries(root) {
    return [...root.styleSheets, ...root.adoptedStyleSheets].flatMap((sheet) => this.readSheet(sheet));
  }

  /** @param {CSSStyleSheet} sheet @returns {(T | null)[]} */
  readSheet(sheet) {
    let cssRules;
    try {
      ({ cssRules } = sheet);
    } catch {
      return [null];
    }
    const { length } = cssRules;
    let scan = this.scansBySheet.get(sheet);
    if (scan?.length !== length || scan.lastRule !== cssRules[length - 1]) {
      const imports = [...cssRules].filter((rule) => rule instanceof CSSImportRule);
      scan = { length, lastRule: cssRules[length - 1], entries: this.readRules(cssRules), imports };
      this.scansBySheet.set(sheet, scan);
    }
    const imported = scan.imports.flatMap(({ styleSheet }) => (styleSheet ? this.readSheet(styleSheet) : []));
    return [...imported, ...scan.entries];
  }

  /** @param {CSSRuleList} rules @returns {T[]} */
  readRules(rules) {
    return [...rules].flatMap((rule) => {
      const entries = rule instanceof this.ruleType ? this.extractEntries(rule) : [];
      const isParent = rule instanceof CSSStyleRule || rule instanceof CSSGroupingRule;
      return isParent && rule.cssRules.length ? [...entries, ...this.readRules(rule.cssRules)] : entries;
    });
  }
}

targets:
  clean: 98%
  fix_within: 7d
  owners:
    Finance: {clean: 99.5%, fix_within: 3d}
  sources:
    erp: {clean: 99%}

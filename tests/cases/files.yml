numbers_and_dates_left_as_text_are_never_ranked:
  - files:
      t.csv: |
        id,paid,amount,day,iso
        1,100,20,25.03.2020,2020-03-25
        2,n/a,n/a,soon,soon
        3,5,7,01.02.2025,2025-02-01
    project: |
      tables:
        t: {file: t.csv, key: id}
        typed: {file: t.csv, key: id, types: {paid: INT, amount: INT}}
        copy: {query: FROM t, key: id}
        cast: {query: "SELECT id, try_cast(paid AS INT) AS paid, try_cast(amount AS INT) AS amount FROM t", key: id}
        over: {query: FROM t WHERE paid > amount}
      screens:
        direct: {table: t, fails_when: paid > amount}
        narrowed: {table: t, not_null: id, where: "day < '2024-01-01'"}
        queried: {table: t, query: FROM t WHERE paid > amount}
        measured: {table: t, anomaly: {measure: max(paid)}}
        inherited: {table: copy, fails_when: paid > amount}
        filtered: {table: over, not_null: id}
        declared: {table: typed, fails_when: paid > amount}
        converted: {table: cast, fails_when: paid > amount}
        sortable: {table: t, fails_when: "iso < '2024-01-01'"}
        worded: {table: t, fails_when: "paid = 'n/a'"}
  - do: run
    exit: 2
    says: ["Column 'amount' of 't' holds numbers or dates", "`types`"]
    screens:
      direct: [error]
      narrowed: [error]
      queried: [error]
      measured: [error]
      inherited: [error]
      filtered: [error]
      declared: [failed, 1, 1]
      converted: [failed, 1, 1]
      sortable: [failed, 1]
      worded: [failed, 1]

a_column_with_no_values_leaves_records_unjudged:
  - data: COPY (SELECT 1 AS id, NULL AS amount) TO 'p.parquet'
    files: {t.csv: "id,amount,day,shipped\n1,,2024-02-01,\n", none.csv: "id,amount\n"}
    project: |
      tables: {t: {file: t.csv}, none: {file: none.csv}, p: {file: p.parquet}}
      screens:
        negative: {table: t, fails_when: amount < 0, impact: abs(amount), action: quarantine}
        early: {table: t, fails_when: shipped < day, impact: amount}
        either: {table: t, fails_when: amount * 2 > 1 OR id = 1, impact: amount}
        blank: {table: t, fails_when: amount IS NULL, where: amount > 0}
        no_rows: {table: none, fails_when: amount < 0}
        p_negative: {table: p, fails_when: amount < 0}
        p_listed: {table: p, values: {column: amount, allowed: [x]}}
        p_missing: {table: p, not_null: amount, impact: amount}
  - do: run
    exit: 1
    screens:
      negative: [unjudged, 0, 1]
      early: [unjudged, 0, 1]
      either: [failed, 1]
      blank: [unjudged, 0, 0]
      no_rows: [unjudged]
      p_negative: [unjudged, 0, 1]
      p_listed: [unjudged, 0, 1]
      p_missing: [failed, 1]
  - {sql: SELECT id FROM t_passed, rows: [[1]]}
  - {do: check, exit: 0}

a_pattern_sees_a_whole_number_as_the_file_spells_it:
  - files: {t.csv: "id,code\n1,1200\n2,\"1,200\"\n3, 120\n"}
    project: |
      tables: {t: {file: t.csv}}
      screens: {digits: {table: t, pattern: {column: code, regex: '\d+'}}}
  - {do: run, exit: 1, screens: {digits: [failed, 2]}}

nor_in_a_reconciliation:
  - files: {t.csv: "id,paid,amount\n1,100,20\n2,n/a,n/a\n3,5,7\n"}
    project: |
      tables: {t: {file: t.csv}, u: {file: t.csv}}
      reconciliations:
        narrowed: {stages: [t, {table: u, where: paid > amount}]}
        mapped: {stages: [t, {table: u, columns: {paid: "greatest(paid, amount)"}}]}
  - {do: run, exit: 2, sql: "SELECT count(*) FROM quality.reconciliation_results WHERE message LIKE '%`types`%'", rows: [[2]]}

nor_when_tidied_renamed_or_in_a_total:
  - files: {t.csv: "id,paid,amount\n1,100,20\n2,n/a,n/a\n3,5,7\n"}
    project: |
      tables:
        t: {file: t.csv}
        renamed: {query: "SELECT id, paid AS got, nullif(amount, 'n/a') AS due FROM t"}
        cast: {query: "SELECT id, TRY_CAST(paid AS INT) AS got, TRY_CAST(amount AS INT) AS due FROM t"}
      screens:
        a_tidied: {table: t, fails_when: trim(paid) > trim(amount)}
        b_renamed: {table: renamed, fails_when: got > due}
        c_cast: {table: cast, fails_when: got > due}
      reconciliations:
        total: {stages: [t, t], totals: {over: "count(*) FILTER (WHERE paid > amount)"}}
  - do: run
    exit: 2
    sql: SELECT rule, status FROM quality.fact_rule_run WHERE rule <> 't_malformed' ORDER BY rule
    rows: [[a_tidied, error], [b_renamed, error], [c_cast, failed], [total, error]]

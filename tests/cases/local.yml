# Unlike screens.yml and templates.yml, these use constructs or types that are not sent to servers.

text_is_within_bounds_only_if_it_truly_is:
  - data: |
      CREATE TABLE t AS SELECT unnest(range(3)) AS id, unnest(['inf', '1_0', '9007199254740993']) AS n,
                               unnest(['2024-01-31T23:30:00-05:00', '2024-01-31', NULL]) AS seen
    project: |
      tables: {t: {source: db, key: id}}
      screens:
        positive: {table: t, range: {column: n, min: 0}}
        long: {table: t, range: {column: n, max: 9007199254740992}}
        january: {table: t, range: {column: seen, max: "2024-02-01T00:00:00Z"}}
        mistyped: {table: t, range: {column: n, max: "1,000"}}
        moving: {table: t, range: {column: seen, max: today}}
  - {do: run, exit: 2, screens: {positive: [failed, 2], long: [failed, 3], january: [failed, 1, 1], mistyped: [error], moving: [error]}}

spelling_is_judged_as_the_file_has_it:
  - files: {t.csv: "id,price,flag,grade\n1,1.5,TRUE,1\n2,2.25,FALSE,2\n"}
    project: |
      tables: {t: {file: t.csv, key: id}}
      screens:
        cents: {table: t, pattern: {column: price, regex: '\d+\.\d\d'}}
        capitals: {table: t, pattern: {column: flag, regex: TRUE|FALSE}}
        graded: {table: t, values: {column: grade, allowed: [1, X]}}
  - {do: run, exit: 1, screens: {cents: [failed, 1], capitals: [passed], graded: [failed, 1]}}

freshness_of_nanoseconds_and_of_an_empty_file:
  - data: CREATE TABLE t AS SELECT '2020-01-01 10:00:00.123456789'::TIMESTAMP_NS AS seen
    files: {f.csv: "id,seen\n"}
    project: |
      tables: {t: {source: db}, f: {file: f.csv}}
      screens:
        fine: {table: t, freshness: {column: seen, max_age: 1d}}
        empty: {table: f, freshness: {column: seen, max_age: 1d}}
  - {do: run --as-of 2020-01-02, exit: 1, screens: {fine: [passed], empty: [failed]}}

common_mistakes_name_their_cure:
  - data: CREATE TABLE t AS SELECT 1 AS id, 2 AS n
    project: |
      retention: 6M
      tables: {t: {source: db, key: id}}
      screens:
        a: {table: t, query: SELECT count(*) FROM t}
        b: {table: t, fails_when: WHERE n < 0}
        c: {table: t, row_count: {min: 5}, tolerance: 1}
        d: {table: t, freshness: {column: n, max_age: 999999w}}
  - {do: check, exit: 2, says: [180d, key columns, what follows WHERE, ever failing, 100 years]}
  - {project: "tables: {t: {source: db}}", do: prune --older-than 6m, exit: 2, says: [180d]}
  - {do: "sql 'FROM open_errors'", exit: 2, says: [quality.open_errors]}

age_is_counted_from_the_batchs_clock:
  - data: CREATE TABLE t AS SELECT 1 AS id, TIMESTAMP '2020-06-01' AS born
    project: |
      tables: {t: {source: db, key: id}}
      screens: {aged: {table: t, fails_when: age(born) <> INTERVAL 1 DAY}}
  - {do: run --as-of 2020-06-02, exit: 0, screens: {aged: [passed]}}

an_enum_has_its_own_order:
  - data: CREATE TABLE t AS SELECT unnest(['low', 'medium', 'it''s high', NULL])::ENUM('low', 'medium', 'it''s high') AS level
    project: |
      tables: {t: {source: db}}
      screens:
        moderate: {table: t, range: {column: level, max: medium}}
        raised: {table: t, range: {column: level, min: medium, max: "it's high"}}
        mistyped: {table: t, range: {column: level, min: lwo}}
        backwards: {table: t, range: {column: level, min: medium, max: low}}
        labelled: {table: t, schema: {level: enum}}
        free: {table: t, schema: {level: VARCHAR}}
  - do: run
    exit: 2
    says: ["Did you mean 'low'?", Swap]
    screens: {moderate: [failed, 1, 1], raised: [failed, 1, 1], labelled: [passed], free: [failed]}

a_number_refers_to_its_text_whatever_its_type:
  - data: |
      CREATE TABLE t AS SELECT n::DOUBLE AS n, n::DECIMAL(9, 2) AS exact FROM unnest([7, 70, 7.5, 8, 9]) AS u(n);
      CREATE TABLE codes AS SELECT unnest(['7', '70.0', '7.50', '008', '90', 'none']) AS code
    project: |
      tables: {t: {source: db}, codes: {source: db}}
      screens:
        floating: {table: t, references: {columns: n, table: codes, to: code}}
        decimal: {table: t, references: {columns: exact, table: codes, to: code}}
        back: {table: codes, references: {columns: code, table: t, to: n}}
  - {do: run, exit: 1, screens: {floating: [failed, 2], decimal: [failed, 2], back: [failed, 3]}}

not_null_takes_one_column:
  - {project: "screens: {s: {table: t, not_null: [a, b]}}", do: check, exit: 2, says: [make a screen for each]}

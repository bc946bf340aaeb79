# The nightly flow of purchase orders into the warehouse.
tables:
  staged_orders: {source: warehouse, key: order_id, stage: staging, owner: Data engineering}
  clean_orders: {source: warehouse, key: order_id, stage: cleansed, owner: Data engineering}
  fact_orders: {source: warehouse, key: order_id, stage: warehouse, owner: Data engineering}
  rejected_orders: {source: warehouse, key: order_id, stage: cleansed, owner: Data engineering}

reconciliations:
  orders_to_warehouse:
    description: Every purchase order in the ERP reaches the warehouse, in pounds, or is listed as rejected.
    owner: Finance
    stages:
      - name: ERP
        table: purchase_orders
        columns: {pounds: "round(amount * exchange_rate, 2)"}
      - name: Staging
        table: staged_orders
        columns: {pounds: "round(amount * exchange_rate, 2)"}
      - name: Cleansed
        table: clean_orders
        exceptions: rejected_orders
      - name: Warehouse
        table: fact_orders
        columns: {pounds: net_amount_gbp}
    totals: {pounds: sum(pounds)}
    by: [currency]
    key: order_id
    compare: [pounds, supplier, status]

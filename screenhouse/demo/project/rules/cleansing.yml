# Customers from both systems are cleansed, then matched, and no record may go astray on the way.
tables:
  all_customers:
    query: |
      SELECT customer_id, 'CRM' AS system, title, first_name, last_name, company, birth_date, email, phone,
             street, city, postcode, created_on
      FROM crm_customers
      UNION ALL
      SELECT account_id, 'Web shop: ' || channel, title, first_name, last_name, company, birth_date, email, phone,
             street, city, postcode, created_on
      FROM web_customers
    key: customer_id
    stage: staging
    owner: Sales

cleansings:
  customers_clean:
    table: all_customers
    description: Names and addresses, as they are printed on parcels and invoices.
    owner: Sales
    source_column: system
    tolerance: 1%
    correct_from: 0.85  # A parcel sent to the wrong city costs more than a review does.
    columns:
      title: title
      last_name: surname
      company: company
      email: {domain: email, otherwise: reject}
      street: street
      city: city
      postcode: postcode

reconciliations:
  customers_accounted_for:
    description: Every raw customer record survives, is merged into another, or is rejected.
    owner: Sales
    stages:
      - {table: all_customers}
      - {table: customers_clean, exceptions: customers_clean_rejected}
      - {table: customers, exceptions: customers_merged}

screens:
  malformed_postcode:
    table: web_customers
    pattern: {column: postcode, regex: '[A-Z]{1,2}[0-9][A-Z0-9]? [0-9][A-Z]{2}'}
    description: Couriers refuse a parcel without a full postcode.
    severity: 9
    tolerance: 1%
    reason: A few customers collect in person and give no postcode.

  malformed_email:
    table: web_customers
    pattern: {column: email, regex: '[^@ ]+@[^@ ]+\.[a-z]+'}
    description: Order confirmations go to this address.
    severity: 4
    tolerance: 2%

  missing_email:
    table: crm_customers
    not_null: email
    description: Invoices are sent by email.
    severity: 4
    tolerance: 1%

  implausible_birth_date:
    table: crm_customers
    fails_when: birth_date > current_date - INTERVAL 16 YEAR OR birth_date < DATE '1910-01-01'
    description: Credit checks need a real date of birth.

  repeated_customer_number:
    table: crm_customers
    unique: customer_id
    description: A customer number belongs to one record.
    severity: 9

# The same customer may be in the CRM and the web shop, or twice in one. Relatives and namesakes only look alike.
matchings:
  customers:
    table: customers_clean
    description: One record for each customer, across the CRM and the web shop.
    owner: Sales
    compare: [first_name, last_name, birth_date, email, phone, street, city, postcode]
    household: [last_name, street, postcode]
    system: system
    survivorship:
      phone: {rule: latest, by: created_on}
      company: {rule: source, source: CRM}

# A knowledge base: what is known about names and addresses. Another project can use it through `include`.
domains:
  title:
    values: {Mr: [Mr., Mister], Mrs: [Mrs.], Ms: [Ms.], Dr: [Dr., Doctor]}
    closed: true

  person_name:
    format: capitalize
    rules: {too_long: length(value) > 50}

  surname:
    like: person_name
    errors: {mcdonald: McDonald, macleod: MacLeod}

  company:
    terms: {Ltd: Limited, Ltd.: Limited}

  email:
    format: lower
    rules: {not_an_address: "NOT regexp_full_match(value, '[^@ ]+@[^@ ]+[.][a-z]+')"}

  street:
    terms: {Rd: Road, St: Street, Ave: Avenue, Ln: Lane, Cl: Close, Dr: Drive}

  city:
    description: The cities that we deliver to.
    values:
      [London, Birmingham, Manchester, Leeds, Glasgow, Edinburgh, Liverpool, Bristol, Sheffield, Nottingham, Leicester,
       Cardiff]
    closed: true

  postcode:
    format: upper
    missing: [UNKNOWN]
    rules: {incomplete: "NOT regexp_full_match(value, '[A-Z]{1,2}[0-9][A-Z0-9]? [0-9][A-Z]{2}')"}

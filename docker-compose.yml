# Three made-up hospitals and a coordinator: `docker compose up` runs a joint job.
# Each member has a volume of its own. Only cards and the roster, both public, pass through `cards`.
name: oddfellows

x-member: &member
  build: .
  working_dir: /member
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-party-setup: &party-setup
  <<: *member
  network_mode: none
  command:
    - sh
    - -ec
    - |
      if [ ! -e party.toml ]; then
        oddfellows party init . --name "$$NAME" --address "$$ADDRESS"
        oddfellows demo --save data --site "$$NAME"
        cat >> party.toml <<POLICY
      [datasets.admissions]
      source = "data/$$NAME.csv"
      columns = ["patient_id", "diagnosis", "treatment", "ward"]
      algorithms = ["avf"]
      budget = 10.0
      exact_jobs = 10
      POLICY
      fi
      cp "$$NAME.card" /cards

x-party: &party
  <<: *member
  command: [sh, -ec, "cp /cards/federation.toml . && exec oddfellows party serve ."]
  depends_on:
    roster: { condition: service_completed_successfully }
  healthcheck:
    test: [CMD, oddfellows, party, health, .]
    interval: 10s
    timeout: 15s
    start_period: 60s

services:
  north-setup:
    <<: *party-setup
    environment: { NAME: north, ADDRESS: "north:7400" }
    volumes: ["north:/member", "cards:/cards"]
  south-setup:
    <<: *party-setup
    environment: { NAME: south, ADDRESS: "south:7400" }
    volumes: ["south:/member", "cards:/cards"]
  east-setup:
    <<: *party-setup
    environment: { NAME: east, ADDRESS: "east:7400" }
    volumes: ["east:/member", "cards:/cards"]

  roster:
    <<: *member
    network_mode: none
    volumes: ["coordinator:/member", "cards:/cards"]
    depends_on:
      north-setup: { condition: service_completed_successfully }
      south-setup: { condition: service_completed_successfully }
      east-setup: { condition: service_completed_successfully }
    command:
      - sh
      - -ec
      - |
        if [ ! -e hub.card ]; then
          oddfellows coordinator init . --name hub
          oddfellows demo --save . --site none
        fi
        oddfellows federation create /cards/*.card hub.card > federation.toml
        cp federation.toml /cards

  north:
    <<: *party
    volumes: ["north:/member", "cards:/cards:ro"]
  south:
    <<: *party
    volumes: ["south:/member", "cards:/cards:ro"]
  east:
    <<: *party
    volumes: ["east:/member", "cards:/cards:ro"]

  coordinator:
    <<: *member
    volumes: ["coordinator:/member"]
    depends_on:
      north: { condition: service_healthy }
      south: { condition: service_healthy }
      east: { condition: service_healthy }
    command: [oddfellows, run, job.toml, --as, ., --out, results]

volumes:
  north:
  south:
  east:
  coordinator:
  cards:

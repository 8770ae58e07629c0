"""A taxonomy makes two kinds of pneumonia nearer to each other than to a fracture.

A made-up clinic looks for cases like its own in a made-up hospital's records. The hospital learns
only that there were two queries. Run it with `python examples/taxonomy.py`.
"""

import pyarrow as pa

import oddfellows

# Child, then parent. A job file names a CSV of these instead.
DIAGNOSES = [
    ("respiratory", "disease"),
    ("pneumonia", "respiratory"),
    ("viral pneumonia", "pneumonia"),
    ("bacterial pneumonia", "pneumonia"),
    ("asthma", "respiratory"),
    ("injury", "disease"),
    ("fracture", "injury"),
    ("hip fracture", "fracture"),
    ("wrist fracture", "fracture"),
]
HOSPITAL = [
    {"case": "h1", "age": 71, "diagnosis": "hip fracture"},
    {"case": "h2", "age": 58, "diagnosis": "bacterial pneumonia"},
    {"case": "h3", "age": 24, "diagnosis": "asthma"},
    {"case": "h4", "age": 83, "diagnosis": "pneumonia"},
    {"case": "h5", "age": 69, "diagnosis": "wrist fracture"},
]
CLINIC = [
    {"case": "c1", "age": 70, "diagnosis": "viral pneumonia"},
    {"case": "c2", "age": 25, "diagnosis": "fracture"},
]

JOB = {"algorithm": "knn-query", "id": "case", "asker": "clinic", "neighbours": 2}
DECLARATIONS = {
    "As a list of values": {"values": [child for child, _ in DIAGNOSES]},
    "As a taxonomy": {"taxonomy": DIAGNOSES},
}


def main() -> None:
    tables = {"clinic": pa.Table.from_pylist(CLINIC), "hospital": pa.Table.from_pylist(HOSPITAL)}
    shown = {row["case"]: f"{row['diagnosis']} at {row['age']}" for row in CLINIC + HOSPITAL}
    for title, diagnosis in DECLARATIONS.items():
        columns = {"age": {"range": [0, 120], "step": 1}, "diagnosis": diagnosis}
        result = oddfellows.simulate({**JOB, "columns": columns}, tables)
        print(title)
        for query, rows in result.neighbours.items():
            print(f"  {shown[query]} is like", " and ".join(shown[row["id"]] for row in rows))


if __name__ == "__main__":
    main()

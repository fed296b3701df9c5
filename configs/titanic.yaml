# Needs train.csv from Kaggle's "Titanic: Machine Learning from Disaster", saved in data/.
description: The Titanic's passengers.
source: ../data/train.csv
key: PassengerId

columns:
  Pclass: {type: ordinal, levels: [1, 2, 3]}
  Age: {min: 0, max: 100}
  Survived: {predictor: false}

steps:
  - check:
      rows: {min: 500}
      columns:
        Age: {missing_at_most: 25%}

  - drop_columns: {missing_above: 70%}

  - impute:
      Age: {method: median, by: [Pclass, Sex]}
      Embarked: mode

  - check:
      columns:
        Age: {between: [0, 100]}
        Embarked: {in: [C, Q, S]}

output: ../out/titanic.parquet
runs: ../runs

"""Exercises for a class: their rounds and sheets, the files that students receive, and grading.

`api/exercise.py` builds an `ExerciseSpec`. `publishing` writes its sheets as HTML and their answers as an
`AnswerKey`. `sources` reads the students' responses, and `grading` scores them against that key.
"""

"""What svm-train, svm-predict and svm-scale do, and the files that they read and write."""

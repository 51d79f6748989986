{
 "version": 1,
 "keyId": "f3c42ad6f5463f90",
 "signature": "qdH+U4g+4EfLOubnSYmG+vkyKGr8Nf7V8CBllqU3Q6aXdDPMuEOeZ8hLHGBVbI8y/4wUZXx6uBrb3RMMj7QCCg=="
}
